"""The geometry of shooting, and its two teachers. Sightings come newest first, and left is positive."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

FOCAL_LENGTH = 160  # pixels: 320 of them span 90 degrees
_APPARENT_HEIGHT = 12_700  # the monster's height in pixels, times its distance along the line of sight
_RUN_LEAD, _ZIGZAG_LEAD = 21.9, 17.6  # degrees, for a monster straight ahead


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
    """Predict Position: aim ahead of the monster, and fire when the gap is the angle that the rocket needs.

    That angle depends on the monster's speed, and hardly on its depth. It runs straight across, then zigzags
    back more slowly, and is best shot near the middle. The constants come from a random search.
    """
    now, rate = sightings[0], drift(sightings)
    if len(sightings) < 2 or not now.ammo or any(sighting.shot for sighting in sightings):
        return "noop"
    if not now.seen:
        last = next((sighting.bearing for sighting in sightings if sighting.seen), 0)
        return "left" if wrapped(last - now.facing) > 0 else "right"
    way = math.copysign(1, rate)
    # Angles are counted from the middle of the room, the way that the monster is going.
    place, aim, slant = way * now.bearing, way * now.facing, math.cos(math.radians(now.bearing))
    depth = min(max(fmean(sighting.depth for sighting in sightings if sighting.seen), 390), 760)
    speed = abs(math.radians(rate)) * depth / slant**2 / skip  # map units a tick
    if speed < 1 or place > 21:  # it is turning at a wall, or soon will be: keep it in view
        return "noop" if abs(now.right) < 38 else "left" if now.right < 0 else "right"
    too_far_ahead = aim - place - slant * (_RUN_LEAD if tick < 60 or speed > 6 else _ZIGZAG_LEAD)
    onward, back = ("left", "right") if way > 0 else ("right", "left")
    if abs(too_far_ahead) < 0.4 + 0.31 * skip:
        return "shoot" if place > -11 else onward
    return onward if too_far_ahead < 0 else back if too_far_ahead > 16 else "noop"
