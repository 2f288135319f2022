"""Every stored format, as each release wrote it, opens whole and plays the same.

Where a format changes on purpose before its release, run: python tests/helpers/make_golden.py
"""

import json
import shutil
import tarfile

import pytest
from golden import ARCHIVES, OPENERS, noted

from surefoot import SurefootError
from surefoot.base.folders import MANIFEST, VERSIONS

pytest.importorskip("transformers")
NEVER_OPENED = {"demo"}  # it only holds other saved folders
FIRST_VERSION_ONLY = {"game agent"}  # since then, an agent like any other


@pytest.fixture(scope="module", params=sorted(ARCHIVES.glob("*.tar.xz")), ids=lambda archive: archive.name)
def samples(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    with tarfile.open(request.param) as archive:
        archive.extractall(folder, filter="data")
    return folder


def skip_if_newer(samples, name):
    if name == "mlp-agent" and not (samples / name).exists():
        pytest.skip("0.1.0 had no such head")


@pytest.mark.parametrize("name", OPENERS)
def test_it_opens_whole_and_plays_the_same(samples, name):
    skip_if_newer(samples, name)
    expected, found = json.loads((samples / "noted.json").read_text())[name], noted(samples, name)
    assert expected
    for key, value in expected.items():  # so a later release may add fields
        close = pytest.approx(value, rel=1e-3, abs=1e-5, nan_ok=True) if isinstance(value, float) else value
        assert found.get(key) == close, key


@pytest.mark.parametrize(
    "name", [name for name in OPENERS if name != "cache"]
)  # whose names hold the version
def test_a_newer_version_asks_for_an_upgrade(samples, name, tmp_path):
    skip_if_newer(samples, name)
    folder = shutil.copytree(samples, tmp_path / "copy")
    if name.endswith(".toml"):
        (folder / name).write_text("version = 2\nunheard_of = 1")
    elif name.endswith(".jsonl"):
        (folder / name).write_text('{"version": 2, "unheard_of": 1}')
    for file in (folder / name).rglob(MANIFEST):
        manifest = json.loads(file.read_text())
        file.write_text(json.dumps(manifest | {"version": VERSIONS[manifest["surefoot"]] + 1}))
    with pytest.raises(SurefootError, match=r"format version \d.*Upgrade Surefoot"):
        noted(folder, name)


def test_every_kind_of_saved_folder_has_a_sample(samples):
    manifests = [json.loads(file.read_text()) for file in samples.rglob(MANIFEST)]
    retired = FIRST_VERSION_ONLY if any(each["version"] > 1 for each in manifests) else set()
    assert {each["surefoot"] for each in manifests} == set(VERSIONS) - NEVER_OPENED - retired
