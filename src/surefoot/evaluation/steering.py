"""Whether the recordings show a robot that may be steered to its plan: one that moves freely, and alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surefoot.agents.executors.track import steered, steers_all
from surefoot.base.types import Array
from surefoot.episodes.model import Episodes
from surefoot.features.actions import Actions
from surefoot.features.features import wrap
from surefoot.features.plant import Plant, felt_commands

_MOST_FRAMES = 30_000
_WINDOW = 2  # steps
_BLOCKED, _DEVIATIONS = 0.3, 4  # it went under this share of the way, and fell short by so much noise
_RARE = 0.01  # of the windows
_OWN = 0.95  # of a column's motion that the robot's must explain, for it to be the robot's


def against_tracking(episodes: Episodes, actions: Actions, angles: tuple[int, ...]) -> str | None:
    """The reason not to, if there is one."""
    plant, schema = steered(actions), episodes.schema
    if not steers_all(actions, plant):
        return "not every action is the rate of a column of its own (as with a gripper, or in contact)"
    if episodes.unseen_cameras:
        return "what the cameras saw was left out, and may be an object"
    sample = episodes.sample(_MOST_FRAMES)
    moves = (sample.observations - sample.previous).astype(np.float64)
    moves[:, angles] = wrap(moves[:, angles])
    if (column := _blocked(sample, moves, plant)) is not None:
        return f"{schema.observation_names[column]} is sometimes held back, as by a contact or a limit"
    if (column := _foreign(sample, moves, plant)) is not None:
        return f"{schema.observation_names[column]} moves apart from the robot, as an object does"
    return None


def _blocked(episodes: Episodes, moves: Array, plant: Plant) -> int | None:
    """A steered column that often stays put when it is told to move."""
    felt = plant.moves(felt_commands(episodes.actions, episodes.steps, plant.delay, plant.lag))
    sent, went, noises = [], [], []
    for frames in np.split(np.arange(episodes.frames), np.cumsum(episodes.lengths)[:-1]):
        if len(frames) > _WINDOW:
            meant, made = felt[frames[:-1]], moves[frames[1:]][:, plant.columns]
            # Contact lasts, so it drops out of the change in the error; noise does not.
            noise = np.median(np.abs(np.diff(made - meant, axis=0)), axis=0) / (0.6745 * 2**0.5)
            sent.append(sliding_window_view(meant, _WINDOW, axis=0).sum(axis=2))
            went.append(sliding_window_view(made, _WINDOW, axis=0).sum(axis=2))
            noises.append(np.broadcast_to(noise * _WINDOW**0.5, sent[-1].shape))
    if not sent:
        return None
    meant, made, noise = map(np.concatenate, (sent, went, noises))
    far, along = np.abs(meant), made * np.sign(meant)
    earnest = far > 0.25 * np.sqrt(np.square(meant).mean(axis=0))
    shares = (earnest & (along < _BLOCKED * far) & (far - along > _DEVIATIONS * noise)).mean(axis=0)
    return plant.columns[shares.argmax()] if shares.max() > _RARE else None


def _foreign(episodes: Episodes, moves: Array, plant: Plant) -> int | None:
    """A column whose motion is neither a sensor's noise nor a smooth function of the robot's."""
    others = np.delete(np.arange(moves.shape[1]), plant.columns)
    if not len(others) or not len(frames := np.flatnonzero(episodes.steps > 1)):
        return None
    own, poses = moves[frames][:, plant.columns], episodes.observations[frames][:, plant.columns]
    turned = (own[:, :, None] * np.c_[np.sin(poses), np.cos(poses)][:, None]).reshape(len(frames), -1)
    before, commands = moves[frames - 1][:, plant.columns], episodes.actions
    causes = np.c_[np.ones(len(frames)), own, before, turned, commands[frames - 1], commands[frames - 2]]
    effects = moves[frames][:, others]
    left = np.square(effects - causes @ np.linalg.lstsq(causes, effects)[0]).mean(axis=0)
    motion = np.square(effects).mean(axis=0)
    # Noise changes as much from one frame to the next as since the first.
    since = np.square(episodes.observations[frames] - episodes.observations[frames - episodes.steps[frames]])
    foreign = (left > (1 - _OWN) * motion) & (since[:, others].mean(axis=0) > 2 * motion)
    return int(others[foreign.argmax()]) if foreign.any() else None
