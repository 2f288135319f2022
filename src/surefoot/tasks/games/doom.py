"""Shooting: kill the one monster in a ViZDoom scenario, seeing its box in the last four frames."""

import math
from collections import deque
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

from surefoot.base.types import Array, Settings
from surefoot.tasks.games import aiming
from surefoot.tasks.games.aiming import FOCAL_LENGTH, Sighting
from surefoot.tasks.games.engine import Engine, Frame
from surefoot.tasks.games.game import Game, Observation, View, best_of

_FRAMES = 4
_MONSTER = "Cacodemon"
_LEFTWARDS = {"left": 1, "noop": 0, "right": -1, "shoot": 0}
# A frame's facts: a sighting's fields, each divided by its unit, and then five more.
_UNITS = np.array(Sighting(seen=1, right=50, height=30, ammo=1, y=200, facing=45, shot=1))
_FRAME_COUNT = len(_UNITS) + 5


class Rules(Settings):
    scenario: Literal["basic", "predict_position"] = "basic"
    skip: int = Field(4, ge=1, le=35)  # ticks for which a move is held
    deadline: PositiveInt = 75  # decisions


class _Memory(NamedTuple):
    """One frame, as the text and the facts give it."""

    line: str
    sighting: Sighting
    facts: list[float]


class Doom(Game):
    """A row of facts is the frames, newest first, then the setting (5), the motion (9), the motion
    towards the move's side (4), and the move's one-hot (4).
    """

    task = "shooting"
    moves = tuple(_LEFTWARDS)
    fact_count = _FRAMES * _FRAME_COUNT + 22
    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **rules: Any) -> None:
        self.rules, self.render_mode = Rules.checked(**rules), render_mode
        super().__init__(self.rules.deadline)
        self.size, self._turns = f"skip{self.rules.skip}", self.rules.scenario == "predict_position"
        self._engine: Engine | None = None  # started by the first reset, so that making cases needs none

    def layout(self, seed: int) -> str:
        """Both scenarios draw the monster's place from millions, so each seed counts as its own layout."""
        return f"{self.rules.scenario}-{seed}"

    def start(self) -> None:
        self._engine = self._engine or Engine(self.rules.scenario, self.render_mode == "rgb_array")
        self._engine.restart(int(self.np_random.integers(2**32)))
        self._memories = deque([_remember("start", self._engine.frame())], maxlen=_FRAMES)

    def play(self, move: str) -> bool | None:
        assert self._engine is not None
        outcome = self._engine.hold(move, self.rules.skip)
        if outcome is None:
            self._memories.appendleft(_remember(move, self._engine.frame()))
        return outcome

    def view(self) -> View:
        rules, sightings = self.rules, [memory.sighting for memory in self._memories]
        now, drift = sightings[0], aiming.drift(sightings)
        before = sightings[min(1, len(sightings) - 1)]
        slide, turn = now.y - before.y, aiming.wrapped(now.facing - before.facing)
        tick = (self.deadline - self.steps_left) * rules.skip
        state = "\n".join(
            [
                f"Doom {rules.scenario}, skip {rules.skip}, tick {tick}",
                "After move: health ammo x,y facing; object right,up size",
                *(memory.line for memory in reversed(self._memories)),
            ]
        )
        target = "target unseen"
        if now.seen:
            target = f"target {_sideways(-now.right)}, drift {_sideways(round(drift))}"
        verb = "turn" if self._turns else "strafe"
        actions = f"{verb} left", "wait", f"{verb} right", "fire"

        shared = [fact for memory in self._memories for fact in memory.facts]
        shared += [0] * (_FRAME_COUNT * (_FRAMES - len(sightings)))
        shared += [self._turns, rules.skip / 8, tick / 300]
        shared += [self.steps_left * rules.skip / 300, math.log1p(self.steps_left) / 5]
        motion = [-now.right / 50, drift / 3, slide / 20, turn / 10]  # each is positive to the left
        shared += [*motion, *map(abs, motion), -now.right / 50 * np.sign(drift)]
        facts = [
            [*shared, *(side * value for value in motion), *(move == other for other in self.moves)]
            for move, side in _LEFTWARDS.items()
        ]
        return View(state, [f"{target}; {action}" for action in actions], facts)

    def teach(self, observation: Observation) -> Array:
        row, end = observation["facts"][0], _FRAMES * _FRAME_COUNT
        frames = row[:end].reshape(_FRAMES, _FRAME_COUNT)
        values = frames[frames.any(axis=1), : len(_UNITS)] * _UNITS
        sightings = [Sighting(*fields) for fields in values.round().astype(int).tolist()]
        turns, skip, tick = row[end], round(8 * float(row[end + 1])), round(300 * float(row[end + 2]))
        move = aiming.lead(sightings, skip, tick) if turns else aiming.line_up(sightings, skip)
        return best_of([move == other for other in self.moves], observation)

    def render(self) -> Any:
        return self._engine.picture() if self._engine and self.render_mode else None

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()
            self._engine = None
        super().close()


def _remember(move: str, frame: Frame) -> _Memory:
    boxes = "".join(f"; {box.name} {box.right},{box.up} {box.width}x{box.height}" for box in frame.boxes)
    line = f"{move}: {frame.health} {frame.ammo} {frame.x},{frame.y} {frame.facing}{boxes}"
    monster = next((box for box in frame.boxes if box.name == _MONSTER), None)
    right, up, width, height = monster[1:] if monster else (0, 0, 0, 0)
    sighting = Sighting(
        bool(monster), right, height, min(frame.ammo, 1), frame.y, frame.facing, move == "shoot"
    )
    rocket = max((box.height for box in frame.boxes if box.name == "Rocket"), default=0)
    more = [up / FOCAL_LENGTH, width / 30, math.log1p(rocket) / 3, frame.ammo / 50, frame.health / 100]
    return _Memory(line, sighting, (np.array(sighting) / _UNITS).tolist() + more)


def _sideways(left: int) -> str:
    return f"{left} left" if left > 0 else f"{-left} right" if left else "0"
