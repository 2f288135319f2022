"""Reels as a GIF or an MP4."""

import io
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from surefoot.base.errors import SurefootError, import_extra
from surefoot.base.files import check_file, new_file
from surefoot.base.types import Location
from surefoot.reports.reels import Decision, Frame, Reel
from surefoot.tasks.drawings.shapes import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    RED,
    WHITE,
    Bounds,
    Shape,
    box,
)

_WIDTH, _TALLEST, _HEAD, _FOOT, _LENS, _MARGIN = 720, 400, 40, 128, 112, 16  # pixels
_INKS, _SHADES = (AMBER, BLUE, GREEN, GREY, INK, ORANGE, RED), 12  # each fades to white
_FINE = 2  # Pillow does not smooth its shapes, so they are painted this much larger
_PAUSE = 1.2  # seconds, at an episode's end
_GIF_RATE, _MP4_RATE = 15, 50  # the most frames a second


def check_video(path: Location, overwrite: bool) -> None:
    if (suffix := Path(path).suffix.lower()) not in (".gif", ".mp4"):
        raise SurefootError(f"A video's name must end in .gif or .mp4 (got {path}).")
    if suffix == ".mp4":
        import_extra("av", "video")
    check_file(path, overwrite)


def write_video(reels: Sequence[Reel], path: Location, overwrite: bool = False) -> None:
    check_video(path, overwrite)
    height = 2 * round(max(map(_stage_height, reels)) / 2)
    gif = Path(path).suffix.lower() == ".gif"
    frames = (frame for reel in reels for frame in _frames(reel, height, _GIF_RATE if gif else _MP4_RATE))
    with new_file(path, overwrite) as draft:
        if gif:
            _write_gif(frames, all(reel.bounds for reel in reels), draft)
        else:
            _write_mp4(frames, (_WIDTH, _HEAD + height + _FOOT), draft)


def _write_gif(frames: Iterable[tuple[Image.Image, float]], drawn: bool, file: Path) -> None:
    """Frames that are only `drawn` share a palette, so that each stores no more than what changed."""
    shades = np.linspace([ImageColor.getrgb(colour) for colour in _INKS], 255, _SHADES)
    palette = Image.new("P", (1, 1))
    palette.putpalette(shades.round().astype(np.uint8).tobytes())
    images, durations = [], []
    for image, seconds in frames:
        shared = palette if drawn else None
        images.append(
            image.quantize(255, Image.Quantize.FASTOCTREE, palette=shared, dither=Image.Dither.NONE)
        )
        durations.append(round(1000 * seconds))
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)


def _write_mp4(frames: Iterable[tuple[Image.Image, float]], size: tuple[int, int], file: Path) -> None:
    """At a steady rate, which every player takes, so each frame is repeated for as long as it is shown."""
    av, rate = import_extra("av", "video"), _MP4_RATE
    with av.open(str(file), "w", format="mp4") as container:
        stream, clock = container.add_stream("libx264", rate, width=size[0], height=size[1]), 0.0
        for image, seconds in frames:
            frame, first = av.VideoFrame.from_image(image), round(clock * rate)
            frame.time_base, clock = Fraction(1, rate), clock + seconds
            for frame.pts in range(first, round(clock * rate)):
                container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _stage_height(reel: Reel) -> float:
    left, top, right, bottom = reel.bounds or (0, 0, 1, 1)
    return min(_WIDTH * (bottom - top) / (right - left), _TALLEST)


def _frames(reel: Reel, height: int, rate: int) -> Iterator[tuple[Image.Image, float]]:
    """Each frame, and the seconds for which it is shown."""
    while len(reel.frames) > 2 and reel.fps * len(reel.frames) / reel.steps > rate:
        reel = reel.thinned()
    size, bounds = (_WIDTH, _HEAD + height + _FOOT), reel.bounds or (0, 0, _WIDTH, height)
    ground = Image.new("RGB", (_FINE * _WIDTH, _FINE * height), WHITE)
    _paint(ground, bounds, reel.backdrop)
    for frame, after in zip(reel.frames, [*reel.frames[1:], None], strict=True):
        _paint(ground, bounds, frame.marks)
        stage, decision = ground.copy(), None if frame.decision is None else reel.decisions[frame.decision]
        moving = frame.shapes + (decision.shapes if decision else [])
        _paint(stage, bounds, moving)
        if frame.picture:
            picture = Image.open(io.BytesIO(frame.picture))
            scale = min(stage.width / picture.width, stage.height / picture.height)
            scaled = picture.resize((round(scale * picture.width), round(scale * picture.height)))
            stage.paste(scaled, ((stage.width - scaled.width) // 2, 0))
        elif not reel.bounds:
            for row, line in enumerate(frame.text.split("\n"), 1):
                _paint(stage, bounds, [Shape("text", [(_MARGIN, 20 * row)], INK, 14, line)])
        image = Image.new("RGB", (_FINE * size[0], _FINE * size[1]), WHITE)
        image.paste(stage, (0, _FINE * _HEAD))
        if decision and decision.lens:
            close = Image.new("RGB", (_FINE * _LENS,) * 2, WHITE)
            _paint(close, decision.lens, reel.backdrop + moving)
            corner = _FINE * (_WIDTH - _MARGIN - _LENS), _FINE * (_HEAD + height + 6)
            image.paste(ImageOps.expand(close, _FINE, PALE), corner)
        panel = _heading(reel, frame, after is None) + (_bars(decision, _HEAD + height) if decision else [])
        _paint(image, (0, 0, *size), panel)
        seconds = max((after.step - frame.step) / reel.fps, 1 / _MP4_RATE) if after else _PAUSE
        yield image.reduce(_FINE), seconds


def _heading(reel: Reel, frame: Frame, ended: bool) -> list[Shape]:
    state, colour = f"Step {frame.step + 1} of {reel.steps}", INK
    if ended:
        state, colour = f"{state}: {reel.outcome}", GREEN if reel.outcome == "success" else RED
    shapes = [
        Shape("text", [(_MARGIN, 20)], GREY, 14, f"Episode {reel.name}"[:32]),
        Shape("text", [(270, 20)], colour, 14, state),
    ]
    if stated := [odds for step, odds in reel.forecasts if step <= frame.step]:
        alarmed = min(stated) < (reel.threshold or 0)
        said = f"{'Alarm! Odds' if alarmed else 'Odds'} of success: {100 * stated[-1]:.0f} %"
        shapes.append(Shape("text", [(520, 20)], RED if alarmed else INK, 14, said))
    return shapes


def _bars(decision: Decision, top: float) -> list[Shape]:
    """A bar for each candidate: its odds of success if a chooser judged it, or else its chance of play."""
    if not decision.candidates:
        return []
    judged, shown = decision.candidates[0].odds is not None, decision.candidates
    title = "chance of success in %, by the chooser" if judged else "chance of being played"
    shapes = [
        Shape("text", [(_MARGIN, top + 16)], GREY, 13, f"Each candidate's {title}. The blue one is played.")
    ]
    pitch, floor = min((_WIDTH - 3 * _MARGIN - _LENS) / len(shown), 140), top + _FOOT - 26
    for column, candidate in enumerate(shown):
        left, share = _MARGIN + column * pitch, candidate.chance if candidate.odds is None else candidate.odds
        label = f"{candidate.label[:12]} {100 * share:.0f} %" if pitch > 100 else f"{100 * share:.0f}"
        shapes += [
            box(left, floor - 68, left + pitch - 6, floor, PALE + "80"),
            box(
                left, floor - 68 * share, left + pitch - 6, floor, BLUE if candidate.played else AMBER + "80"
            ),
            Shape("text", [(left, floor + 12)], INK if candidate.played else GREY, 12, label),
        ]
    return shapes


def _paint(image: Image.Image, bounds: Bounds, shapes: Iterable[Shape]) -> None:
    """As `paint` does in a page. The bounds are fitted in the middle of the image."""
    pen = ImageDraw.Draw(image, "RGBA")
    corner, extent = np.array(bounds[:2]), np.subtract(bounds[2:], bounds[:2])
    scale = (image.size / extent).min()
    for shape in shapes:
        placed = (np.asarray(shape.points) - corner - extent / 2) * scale + np.array(image.size) / 2
        points = list(map(tuple, placed.tolist()))
        size = shape.size * (scale if shape.kind == "band" else _FINE)
        if shape.kind == "area":
            pen.polygon(points, shape.colour)
        elif shape.kind == "text":
            pen.text(points[0], shape.text, shape.colour, _font(size), anchor="lm")
        elif shape.kind == "cross":
            (x, y), arm = points[0], 2 * size
            for side in (arm, -arm):
                pen.line([(x - arm, y - side), (x + arm, y + side)], shape.colour, round(size))
        else:
            pen.line(points, shape.colour, round(size), "curve")
            for end in {points[0], points[-1]}:
                pen.circle(end, size / 2, shape.colour)


@cache
def _font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
