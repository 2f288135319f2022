"""The encoder: all that a model knows about its task, and the inputs that it makes of it."""

import math

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.types import Array, Settings
from surefoot.episodes.model import Episodes, Schema
from surefoot.episodes.observations import PREVIOUS, STATE, Observation
from surefoot.features.actions import Actions, understand_actions
from surefoot.features.features import Feature, compute, into_frame, plain_features, wrapping_angles
from surefoot.features.goals import find_goal
from surefoot.features.preset import Frame, Preset
from surefoot.features.relations import Relations
from surefoot.features.scene import find_scene

_MOST_FRAMES = 100_000


class Encoder(Settings):
    layout: Schema
    actions: Actions
    angles: tuple[int, ...]  # the observation's wrapping angles
    features: tuple[Feature, ...]
    goal: tuple[Feature, ...]  # offsets from the goal, if there is one
    chunk_frame: Frame | None = None
    relations: Relations | None = None  # of the scene's points, if the features are those

    @classmethod
    def blank(cls, layout: Schema | None = None) -> "Encoder":
        """For a game, and for a wrapped policy until some episodes show what its actions mean."""
        layout = layout or Schema(observation_names=(), action_names=())
        actions = Actions(kind="rates", reason="not known yet", low=(), high=())
        return cls(layout=layout, actions=actions, angles=(), features=(), goal=())

    @property
    def is_blank(self) -> bool:
        return not self.actions.low

    @classmethod
    def fit(cls, episodes: Episodes, preset: Preset, relate: bool = True) -> "Encoder":
        """With `relate`, it sees from the objects, if it finds any and the preset names no features."""
        size = episodes.schema.observation_dim
        if preset.highest_column >= size or preset.observation_dim not in (None, size):
            raise SurefootError(
                f"The preset is for observations of {preset.observation_dim or preset.highest_column + 1} "
                f"numbers, but {episodes.source} has {size}. Choose another preset, or none."
            )
        angles = wrapping_angles(episodes)
        actions = understand_actions(episodes, angles, preset.actions)
        if preset.chunk_frame and (actions.kind, len(actions.low)) != ("positions", 2):
            raise SurefootError("The preset's chunk_frame needs actions that are positions in a plane.")
        if preset.pace and actions.kind != "positions":
            raise SurefootError("The preset's pace needs actions that are positions.")
        features = plain_features(size, angles)
        if actions.kind == "positions":  # a target says nothing of speed, so the last step has to
            features += plain_features(size, angles, change=True)
        layout = episodes.schema.but(fps=episodes.schema.fps or preset.fps)
        if (
            relate
            and not (preset.features or layout.cameras)
            and (scene := find_scene(episodes, actions)).points
        ):
            sample = episodes.sample(_MOST_FRAMES)
            relations = Relations.fit(scene, sample, actions)
            seen = {"features": relations.features(sample), "goal": preset.goal or (), "relations": relations}
            return cls.checked(layout=layout, actions=actions, angles=angles, **seen)
        return cls(
            layout=layout,
            actions=actions,
            angles=angles,
            features=preset.features or features,
            goal=find_goal(episodes, angles, actions.pose_columns) if preset.goal is None else preset.goal,
            chunk_frame=preset.chunk_frame,
        )

    def places(self, observations: Array) -> Array:
        """(B, P) points whose distances are in the observation's own units."""
        return compute(plain_features(self.layout.observation_dim, self.angles), observations, observations)

    @property
    def place_cameras(self) -> Array:
        """(P,) the camera that each axis of `places` comes from, counting from 1; or 0."""
        sizes = [len(self.layout.number_names), *(camera.size for camera in self.layout.cameras)]
        columns = np.repeat(np.arange(len(sizes)), sizes)
        return np.concatenate([np.delete(columns, self.angles), np.zeros(2 * len(self.angles), int)])

    @property
    def state_input_size(self) -> int:
        return sum(feature.size for feature in self.features + self.goal)

    def chunk_input_size(self, horizon: int) -> int:
        return self.state_input_size + horizon * self.layout.action_dim * (2 if self.chunk_frame else 1)

    def state_inputs(self, observation: Observation) -> Array:
        """(B, F) what a network sees of each observation."""
        return compute(self.features + self.goal, observation[STATE], observation[PREVIOUS])

    def chunk_inputs(self, observation: Observation, chunks: Array) -> Array:
        """(B, K, F) the same, with each of the (B, K, H, A) candidates."""
        views = [
            np.repeat(self.state_inputs(observation)[:, None], chunks.shape[1], axis=1),
            self.actions.travel(observation[STATE], chunks),
        ]
        if frame := self.chunk_frame:
            poses = observation[STATE][:, None, None]
            views.append(into_frame(chunks - poses[..., frame.origin], poses[..., frame.angle]))
        flat = [view.reshape(*chunks.shape[:2], math.prod(view.shape[2:])) for view in views]
        return np.concatenate(flat, axis=2, dtype=np.float32)

    def relative(self, observations: Array, chunks: Array) -> Array:
        """(B, K, L, A) chunks, less the action that stays put, and along the axes of `chunk_frame`."""
        return self._turned(observations, chunks - self.actions.anchor(observations)[:, None, None], 1)

    def absolute(self, observations: Array, chunks: Array) -> Array:
        """The inverse of `relative`."""
        return np.asarray(
            self._turned(observations, chunks, -1) + self.actions.anchor(observations)[:, None, None]
        )

    def _turned(self, observations: Array, chunks: Array, sign: int) -> Array:
        frame = self.chunk_frame
        return into_frame(chunks, sign * observations[:, frame.angle, None, None]) if frame else chunks
