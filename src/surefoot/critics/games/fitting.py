"""Training a game model with the one trainer: the stages sft and critic."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.base.errors import SurefootError
from surefoot.base.folders import open_folder
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.source import source_hash
from surefoot.base.types import Location
from surefoot.critics.batches import Batches
from surefoot.critics.experience import Experience
from surefoot.critics.games.dataset import QuestionSet
from surefoot.critics.games.model import GameModel
from surefoot.critics.games.questions import Booleans, Choices
from surefoot.critics.games.settings import GameTraining, ModelSettings, Task
from surefoot.critics.material import Material
from surefoot.critics.scores import beats, fit_baselines
from surefoot.critics.settings import Baselines
from surefoot.critics.trainer import Trained, Trainer
from surefoot.episodes.origins import Split
from surefoot.episodes.views import Views


class Fitting:
    """Making one checks the flags against the questions and the checkpoint. `run` trains."""

    def __init__(
        self,
        questions: QuestionSet,
        flags: dict[str, Any],
        start: Location | None = None,
        device: str = "auto",
    ) -> None:
        self._questions, self._start, self._device = questions, start, pick_device(device)
        earlier = None if start is None else open_folder(start, "game model", ModelSettings)
        usual: dict[str, Any] = {} if questions.taught else {"retention_fraction": 0}
        if questions.taught is questions.played and start is None:
            usual["stage"] = "sft"
        self.training = GameTraining.resolve(
            usual | {name: value for name, value in flags.items() if value is not None},
            earlier.training if earlier else None,
            gpu=self._device.type == "cuda",
        )
        if questions.taught is None and (self.training.stage == "sft" or self.training.retention_fraction):
            raise SurefootError(
                f"{questions.played.source} has no policy questions, which --stage sft and "
                "--retention-fraction need. Add some with: surefoot questions DATA --retain TEACHER"
            )
        if (material := self._material("train")) is None:
            raise SurefootError(
                f"{questions.played.source} lacks questions for the stage {self.training.stage} in its train "
                "split. Play the cases of that split too."
            )
        self.material, self._development = material, self._material("dev")
        Batches(material.strata(), self.training.batch_questions, 0)  # refuses one that is too small
        self._settings = _settings(questions, self.training, material, earlier)

    def run(self) -> Trained[GameModel]:
        training, model = self.training, self.model()
        start = model.digest()
        rates = [
            (model.reader.backbone_parameters(), training.backbone_lr),
            (model.reader.head_parameters(), training.head_lr),
        ]
        material = self.material
        if training.anchor and self._start and isinstance(material.policy, Choices):
            material = replace(material, policy=material.policy.focused(model, training.seed))
        trained = Trainer(model, material, training, rates).run(self._development)
        model.settings = model.settings.but(
            selected_step=trained.selected_step,
            development_loss=trained.development_nll,
            start=start,
            experience=self._experience(model) if training.stage == "critic" else {},
            batches=trained.batches,
            target_refreshes=trained.target_refreshes,
            target_inferences=trained.target_inferences,
        )
        return trained

    def model(self) -> GameModel:
        """The model before its first update."""
        if self._start is None:
            views = [e.views for e in self._questions.episodes("train") if e.views]
            return GameModel.create(self._settings, Views.join(views)).to(self._device)
        return GameModel.restore(self._settings, Path(self._start)).to(self._device)

    def _experience(self, model: GameModel) -> dict[str, Experience]:
        """Each task's outcomes, and whether the model beats their plain rate on the dev split."""
        played, found = self._questions.played, {}
        for task in dict.fromkeys(episode.case.task for episode in self._questions.outcome_episodes("train")):
            learnt, held_out = (
                [e for e in self._questions.outcome_episodes(split) if e.case.task == task]
                for split in ("train", "dev")
            )
            found[task] = known = Experience.of(played.holding(learnt))
            if held_out:
                asked = Booleans.of(held_out)
                plain = known.plain_rate(played.holding(held_out).steps)
                stated = asked.answer(model, asked.played)
                found[task] = known.but(skilled=beats(stated, plain, asked.outcomes, asked.owners))
        return found

    def _material(self, split: Split) -> Material[GameModel] | None:
        """The split's questions for this stage, or None if a role that it needs has none."""
        training = self.training
        retention = 1.0 if training.stage == "sft" else training.retention_fraction
        episodes, lessons = self._questions.outcome_episodes(split), self._questions.policy_views(split)
        if (retention < 1 and not episodes) or (retention > 0 and not lessons):
            return None
        return Material(
            Booleans.of(episodes) if retention < 1 else None,
            Choices.of(lessons, training.anchor) if retention > 0 else None,
            retention,
            by_task=training.balance == "task",
        )


def _settings(
    questions: QuestionSet,
    training: GameTraining,
    material: Material[GameModel],
    earlier: ModelSettings | None,
) -> ModelSettings:
    """All that is known of the model before it is trained. `earlier` describes its first checkpoint."""
    before = set(earlier.seen if earlier else ())
    if known := [e.name for e in questions.episodes("calibration", "test", "ood") if e.case.place in before]:
        announce(f"The checkpoint has learnt the layout of {known[0]}. `score` leaves such episodes out.")
    train, learnt = questions.episodes("train"), questions.episodes("train", "dev")
    settings = ModelSettings(
        training=training,
        tasks=(earlier.tasks if earlier else {}) | {e.case.task: Task.of(e.views) for e in train if e.views},
        baselines=_baselines(material.outcome) if isinstance(material.outcome, Booleans) else {},
        policy=None if material.outcome is None else questions.played[0].policy,
        questions=questions.digest(),
        code=source_hash(),
        seen=tuple(sorted(before | {episode.case.place for episode in learnt})),
    )
    for episode in learnt:
        assert episode.views is not None
        (earlier or settings).require_known(episode.views)
    return settings


def _baselines(questions: Booleans) -> dict[str, Baselines]:
    tasks = {str(task): questions.tasks == task for task in np.unique(questions.tasks)}
    return {
        task: fit_baselines(questions.outcomes[own], questions.elapsed[own], len(set(questions.owners[own])))
        for task, own in tasks.items()
    }
