"""The geometry of shooting, and its two teachers. Sightings come newest first, and left is positive."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

FOCAL_LENGTH = 160  # pixels: 320 of them span 90 degrees
_APPARENT_HEIGHT = 12_700  # the monster's height in pixels, times its distance along the line of sight
_RUN_SPEED, _ZIGZAG_SPEED, _ROCKET_SPEED = 20 / 3, 4.9, 20  # map units a tick
_LAUNCH_TICKS = 7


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

    @property
    def depth(self) -> float:
        """How far down the room the monster is, judged by its height."""
        distance = _APPARENT_HEIGHT / max(self.height, 1) * math.hypot(1, self.right / FOCAL_LENGTH)
        return distance * math.cos(math.radians(self.bearing))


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


def lead(sightings: Sequence[Sighting], skip: int, tick: int) -> str:
    """Predict Position: aim ahead of the monster, and fire when it and the rocket would meet.

    The monster runs straight across, then zigzags back. It is best shot near the middle, where an error
    in its depth matters least. The thresholds come from a random search.
    """
    now, rate = sightings[0], drift(sightings)
    if len(sightings) < 2 or not now.ammo or any(sighting.shot for sighting in sightings):
        return "noop"
    if not now.seen:
        last = next((sighting.bearing for sighting in sightings if sighting.seen), 0)
        return "left" if wrapped(last - now.facing) > 0 else "right"
    way, bearing, aim = math.copysign(1, rate), math.radians(now.bearing), math.radians(now.facing)
    depth = min(max(fmean(sighting.depth for sighting in sightings if sighting.seen), 390), 760)
    speed = abs(math.radians(rate)) * depth / math.cos(bearing) ** 2 / skip
    # Places across the room are counted from the middle, the way that the monster is going.
    place = way * depth * math.tan(bearing)
    flight = _LAUNCH_TICKS + depth / math.cos(aim) / _ROCKET_SPEED
    meeting = place + flight * (_RUN_SPEED if tick < 58 or speed > 5.9 else _ZIGZAG_SPEED)
    if speed < 2.3 or meeting > 640:  # it is turning at a wall, or soon will be: keep it in view
        return "noop" if abs(now.right) < 27 else "left" if now.right < 0 else "right"
    too_far_ahead = way * depth * math.tan(aim) - meeting
    onward, back = ("left", "right") if way > 0 else ("right", "left")
    if abs(too_far_ahead) < max(18, 3 * skip):
        return "shoot" if place > -130 else onward
    return onward if too_far_ahead < 0 else back if too_far_ahead > 340 else "noop"
