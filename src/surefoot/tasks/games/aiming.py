"""The geometry of shooting, and its two teachers. Sightings come newest first, and left is positive."""

import math
from collections.abc import Sequence
from typing import NamedTuple

FOCAL_LENGTH = 160  # pixels: 320 of them span 90 degrees


class Sighting(NamedTuple):
    """The monster's box and the player, in one frame."""

    seen: int
    right: int  # pixels from the crosshair
    height: int
    ammo: int  # 1 if any is left
    y: int
    facing: int
    shot: int  # 1 if the move before this frame was to shoot

    @property
    def bearing(self) -> float:
        return self.facing - math.degrees(math.atan(self.right / FOCAL_LENGTH))


def wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def drift(sightings: Sequence[Sighting]) -> float:
    """The degrees a frame by which the monster's bearing has changed, or 0 before it is seen twice."""
    seen = [(age, sighting.bearing) for age, sighting in enumerate(sightings) if sighting.seen]
    if len(seen) < 2:
        return 0
    return wrapped(seen[0][1] - seen[-1][1]) / (seen[-1][0] - seen[0][0])


def line_up(sightings: Sequence[Sighting], skip: int) -> str:
    """Basic: strafe until the player's slide will put the crosshair on the monster, then shoot."""
    now, before = sightings[0], sightings[min(1, len(sightings) - 1)]
    gap = -now.right * 384 / FOCAL_LENGTH if now.seen else -now.y  # the monster stands 384 units ahead
    speed = (now.y - before.y) / skip
    if now.seen and abs(gap - 3 * speed) < 26:
        return "shoot"
    return "left" if gap > 4 * speed else "right"


P = dict(delay=8, tol=28, far=150, edge=600, slow=0.5, ratio=1 / 3, size=12500, back=5)


def lead(sightings: Sequence[Sighting], skip: int) -> str:
    now = sightings[0]
    if not now.ammo or any(s.shot for s in sightings):
        return "noop"
    if not now.seen:
        last = next((s.bearing for s in sightings if s.seen), 0)
        return "left" if wrapped(last - now.facing) > 0 else "right"
    rate = drift(sightings)
    if len(sightings) < 2:
        return "noop"
    way = math.copysign(1, rate)
    depth = 644
    across = depth * math.tan(math.radians(now.bearing))
    speed = abs(math.radians(rate)) * depth / math.cos(math.radians(now.bearing)) ** 2 / skip
    aim = math.radians(now.facing)
    meeting = across + way * 20 / 3 * (P["delay"] + depth / math.cos(aim) / 20)
    early = way * (depth * math.tan(aim) - meeting)
    onward, back = ("left", "right") if way > 0 else ("right", "left")
    if speed < P["slow"] * 20 / 3 or way * meeting > P["edge"]:
        return "noop" if abs(now.right) < 100 else "left" if now.right < 0 else "right"
    if abs(early) < P["tol"] * max(1, skip / 6):
        return "shoot"
    return onward if early < 0 else back if early > P["far"] else "noop"
