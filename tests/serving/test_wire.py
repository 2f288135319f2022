from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from surefoot import SurefootError
from surefoot.base import wire

ARRAYS = arrays.arrays(
    arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes() | st.just(np.dtype("<U3")),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.binary() | st.text(),
    lambda inner: st.lists(inner, max_size=3),
    max_leaves=4,
)
DTYPES = st.sampled_from(["<f2", "<f4", "|u1", "<i8", "|b1", "<U0", "<U2", "|S1", "<f3", "|O", "<c8", "|V4"])


def tagged(dtype="<f4", data=bytes(8), shape=(2,)):
    return msgpack.packb({"x": {b"__ndarray__": True, b"data": data, b"dtype": dtype, b"shape": shape}})


@given(ARRAYS)
def test_an_array_comes_back_as_it_went(array):
    back = wire.unpack(wire.pack({"nested": {"x": array.T}}))["nested"]["x"]
    np.testing.assert_array_equal(back, array.T, strict=True)


@given(array=ARRAYS)
def test_the_bytes_are_those_of_openpi_client(array, stock):
    message = {"x": array, "scalars": [np.float32(1.5), np.int8(-3), np.True_], "prompt": "push", "no": None}
    assert wire.pack(message) == stock.msgpack_numpy.packb(message)
    assert wire.pack(wire.unpack(wire.pack(message))) == wire.pack(message)


@pytest.mark.parametrize("value", [np.array([None]), np.array([1j]), np.zeros(1, "f4,f4"), {1, 2}, 2**70])
def test_what_cannot_be_sent_is_refused(value):
    with pytest.raises(SurefootError, match="Cannot send"):
        wire.pack({"x": value})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (tagged("|O"), "real numbers"),
        (tagged([["a", "|O"]]), "real numbers"),
        (tagged(shape=(2**40, 2**40)), "reshape"),
        (tagged(data=bytes(7)), "multiple"),
        (tagged(data=None), "needs data"),
        (msgpack.packb([1]), "must be a map"),
        (msgpack.packb({"x": msgpack.ExtType(1, b"code")}), "encoding"),
        (msgpack.packb({"x": [[[]] * 1000] * 1000}), "values outside arrays"),
        (b"\xdd\xff\xff\xff\xff", "exceeds"),
        (b"\x91" * 5000, "not msgpack"),
        (b"", "incomplete"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(data, cause):
    with pytest.raises(SurefootError, match=cause):
        wire.unpack(data)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=4), st.integers(0, 200))
def test_a_damaged_message_gives_a_map_or_our_error(damage, length):
    data = bytearray(wire.pack({"state": np.arange(3.0), "seed": np.int64(4), "more": [{"a": "b"}]}))
    for place, byte in damage:
        data[place % len(data)] = byte
    with suppress(SurefootError):
        assert isinstance(wire.unpack(bytes(data[:length])), dict)


@settings(max_examples=300)
@given(st.sampled_from([b"__ndarray__", b"__npgeneric__"]), ANYTHING, DTYPES | ANYTHING, ANYTHING)
def test_a_forged_array_gives_plain_data_or_our_error(tag, data, dtype, shape):
    forged = msgpack.packb({"x": {tag: True, b"data": data, b"dtype": dtype, b"shape": shape}})
    with suppress(SurefootError):
        assert wire.unpack(forged)["x"].dtype.kind in "biufSU"
