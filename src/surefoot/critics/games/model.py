"""The game model, with either backbone, and its saved folder."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from surefoot.base.errors import SurefootError
from surefoot.base.folders import new_folder, open_folder
from surefoot.base.networks import pick_device, seeded
from surefoot.base.types import Array, Location
from surefoot.base.weights import read_weights, restoring
from surefoot.critics.critic import WEIGHTS, Critic, Part
from surefoot.critics.experience import Experience
from surefoot.critics.games.compact import CompactModel
from surefoot.critics.games.settings import COMPACT, ModelSettings
from surefoot.critics.head import Headed
from surefoot.critics.settings import Kind
from surefoot.critics.text.model import TextModel
from surefoot.critics.text.paths import texts_of
from surefoot.episodes.observations import Observation
from surefoot.episodes.views import Views

_TOKENIZER_VIEWS = 1000  # of each task


class GameModel(Critic):
    """A Choice asks which move the teacher would play. A Boolean asks whether a move leads to success."""

    settings: ModelSettings

    def __init__(self, settings: ModelSettings, reader: Headed) -> None:
        super().__init__(settings)
        self.reader = reader

    @classmethod
    def create(cls, settings: ModelSettings, views: Views) -> "GameModel":
        """An untrained model, whose input scales or small tokenizer suit the `views`."""
        training = settings.training
        if training.backbone != COMPACT:
            tasks = (np.flatnonzero(views.tasks == task) for task in settings.tasks)
            some = np.concatenate([rows[:: len(rows) // _TOKENIZER_VIEWS + 1] for rows in tasks])
            return cls(settings, TextModel.create(training, texts_of(views[some]), training.seed))
        with seeded(training.seed):
            compact = CompactModel(settings.tasks)
        compact.fit_scales(views)
        return cls(settings, compact)

    @classmethod
    def restore(cls, settings: ModelSettings, folder: Path) -> "GameModel":
        if settings.training.backbone != COMPACT:
            return cls(settings, TextModel.restore(settings.training, folder))
        with seeded(0), restoring(folder):
            compact = CompactModel(settings.tasks)
            compact.load(read_weights(folder / WEIGHTS))
        return cls(settings, compact)

    def forward(self, observation: Observation, candidates: Array, steps_left: Array) -> Tensor:
        parts, logits = zip(*self.microbatches(observation, candidates, steps_left), strict=True)
        return torch.cat(logits)[np.concatenate(parts).argsort()]

    def microbatches(
        self, observation: Observation, candidates: Array, steps_left: Array
    ) -> Iterator[tuple[Part, Tensor]]:
        """The candidates of one decision make one question, so that its state is read once."""
        views, moves = Views.within(observation), candidates[:, :, 0, 0].astype(np.int64)
        asked = np.zeros_like(views.offered)
        np.put_along_axis(asked, moves, True, axis=1)
        for part, logits in self.ask(views, asked & views.offered, "boolean"):
            yield part, logits.gather(1, torch.tensor(moves[part], device=self.device))

    def logits(self, observation: Observation, candidates: Array, steps_left: int | Array) -> Array:
        self.settings.require_known(Views.within(observation))
        return _checked(super().logits(observation, candidates, steps_left))

    def experience(self, observation: Observation) -> Experience | None:
        """That of the observation's game. Of one that it has never played, it has none to state."""
        known = self.settings.experience
        return known.get(observation["task"][0], Experience(successes=(), failures=())) if known else None

    def ask(self, views: Views, asked: Array, kind: Kind) -> Iterator[tuple[Array, Tensor]]:
        """The logits of each view's asked moves, in microbatches, as `Headed.read` yields them."""
        training = self.settings.training
        most = training.microbatch_questions
        most = most if torch.is_grad_enabled() else max(most // 2, 1)
        return self.reader.read(views, asked, kind, most, training.max_microbatch_tokens)

    @torch.inference_mode()
    def answer(self, views: Views, asked: Array, kind: Kind) -> Array:
        """(N, K) the logits of each view's asked moves, and −inf for the others."""
        logits = np.empty(asked.shape)
        for part, values in self.ask(views, asked, kind):
            logits[part] = values.cpu().numpy()
        return _checked(logits)

    def digest(self) -> str:
        """A hash of the weights."""
        digest = hashlib.sha256()
        for _, values in sorted(self.state_dict().items()):
            digest.update(values.cpu().contiguous().numpy())
        return digest.hexdigest()[:16]

    def save(self, path: Location, overwrite: bool = False) -> None:
        with new_folder(path, "game model", self.settings, overwrite) as folder:
            self.reader.save_into(folder)

    def save_into(self, folder: Path, name: str) -> str:
        """A chooser is its policy's own model, which is there already."""
        if name == "chooser":
            return "model"
        self.save(folder / name)
        return name


def _checked(logits: Array) -> Array:
    if not (logits < np.inf).all():
        raise SurefootError("The model's scores are not finite. Train it with a lower learning rate.")
    return logits


def load_game_model(path: Location, device: str = "cpu") -> GameModel:
    """Open a game model that `train` saved."""
    where = pick_device(device)
    return GameModel.restore(open_folder(path, "game model", ModelSettings), Path(path)).to(where)
