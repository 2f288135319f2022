"""Frames of a video file, at given times."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from surefoot.base.errors import SurefootError, decoding, import_extra
from surefoot.base.folders import file_digest
from surefoot.base.limits import check_pixels
from surefoot.base.types import Array

_REACH = 0.55  # of a frame's duration: how far the nearest frame may be from a time


def frames_at(file: Path, times: Array) -> Iterator[Array]:
    """The (H, W, 3) uint8 frame nearest to each of these rising times, in seconds."""
    av = import_extra("av", "cameras")
    with decoding(file), av.open(str(file), options={"format_whitelist": "mp4,matroska,avi"}) as container:
        stream = container.streams.video[0]
        reach = _REACH / stream.guessed_rate
        container.seek(max(int((times[0] - reach) / stream.time_base), 0), stream=stream)
        frames = container.decode(stream)
        nearest, upcoming = next(frames, None), next(frames, None)
        for time in times:
            while nearest and upcoming and abs(upcoming.time - time) <= abs(nearest.time - time):
                nearest, upcoming = upcoming, next(frames, None)
            if not (nearest and abs(nearest.time - time) <= reach):
                raise SurefootError(
                    f"{file} has no frame at {time:.3f} s, where the data has a step. Restore it from a copy."
                )
            check_pixels(nearest.width * nearest.height, file)
            yield nearest.to_ndarray(format="rgb24")


def video_digest(file: Path) -> bytes:
    """A hash of the file. Many episodes share one, so it is read only once while it stays unchanged."""
    status = file.stat()
    return _digest(file.resolve(), status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _digest(file: Path, size: int, modified: int) -> bytes:
    return file_digest(file)
