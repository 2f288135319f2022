"""Training a game model with the one trainer: the stages sft and critic."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.agents.agent import Agent
from surefoot.base.errors import SurefootError
from surefoot.base.folders import open_folder
from surefoot.base.networks import pick_device
from surefoot.base.progress import announce
from surefoot.base.source import source_hash
from surefoot.base.types import Location
from surefoot.critics.alarm import FALSE_ALARMS, set_alarm
from surefoot.critics.experience import Experience
from surefoot.critics.games.model import GameModel
from surefoot.critics.games.settings import GameTraining, ModelSettings, Task
from surefoot.critics.scores import beats, fit_baselines
from surefoot.critics.settings import Baselines, Training
from surefoot.episodes.model import Episodes
from surefoot.episodes.origins import Split
from surefoot.episodes.views import Views
from surefoot.learning.batches import Batches
from surefoot.learning.games.choices import Choices
from surefoot.learning.games.questions import QuestionSet
from surefoot.learning.games.scores import stated_odds
from surefoot.learning.objective import Objective
from surefoot.learning.trainer import Trained, Trainer
from surefoot.learning.transitions import Transitions


class Fitting:
    """Making one checks the flags against the questions and the checkpoint. `run` trains."""

    def __init__(
        self,
        questions: QuestionSet,
        flags: dict[str, Any],
        start: GameModel | Location | None = None,
        device: str = "auto",
    ) -> None:
        self.questions, self._start, self._device = questions, start, pick_device(device)
        earlier = start.settings if isinstance(start, GameModel) else None
        if start and not isinstance(start, GameModel):
            earlier = open_folder(start, "game model", ModelSettings)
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

    def run(self, false_alarms: float = FALSE_ALARMS) -> Trained[GameModel]:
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
        if training.stage == "critic" and (held_out := self._played("dev", "calibration")):
            alarm = set_alarm(stated_odds(model, held_out), held_out.owners, held_out, false_alarms)
            model = model.but(alarm=alarm)
        return replace(trained, model=model)

    def model(self) -> GameModel:
        """The model before its first update."""
        if self._start is None:
            views = [e.views for e in self.questions.episodes("train") if e.views]
            return GameModel.create(self._settings, Views.join(views)).to(self._device)
        if isinstance(self._start, GameModel):
            return GameModel(self._settings, deepcopy(self._start.reader)).to(self._device)
        return GameModel.restore(self._settings, Path(self._start)).to(self._device)

    def _experience(self, model: GameModel) -> dict[str, Experience]:
        """Each task's outcomes, and whether the model beats their plain rate on the dev split."""
        found = {}
        for task in dict.fromkeys(episode.case.task for episode in self._played("train") or ()):
            learnt, held_out = (self._played(split, task=task) for split in ("train", "dev"))
            assert learnt is not None
            found[task] = known = Experience.of(learnt)
            if held_out:
                asked = Transitions.of(held_out)
                stated, plain = asked.answer(model)[:, 0], known.plain_rate(asked.steps)
                found[task] = known.but(skilled=beats(stated, plain, asked.outcomes, asked.owners))
        return found

    def _played(self, *splits: str, task: str | None = None) -> Episodes | None:
        played = self.questions.played
        own = [e for e in played if e.case.split in splits and task in (None, e.case.task)]
        return played.holding(own) if own else None

    def _material(self, split: Split) -> Objective | None:
        """The split's questions for this stage, or None if a role that it needs has none."""
        training = self.training
        retention = 1.0 if training.stage == "sft" else training.retention_fraction
        episodes, lessons = self._played(split), self.questions.policy_views(split)
        if (retention < 1 and not episodes) or (retention > 0 and not lessons):
            return None
        return Objective(
            Transitions.of(episodes) if episodes and retention < 1 else None,
            Choices.of(lessons, training.anchor) if retention > 0 else None,
            retention,
            by_task=training.balance == "task",
        )


def continued(agent: Agent, played: Episodes, training: Training, device: str) -> GameModel:
    """A copy of the agent's model, trained on as a critic of the episodes that it played."""
    flags = training.model_dump(exclude_unset=True) | {"stage": "critic"}
    start = getattr(agent.policy, "model", None)
    return Fitting(QuestionSet(played.without_faults()), flags, start, device).run().model


def _settings(
    questions: QuestionSet,
    training: GameTraining,
    material: Objective,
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
        baselines=_baselines(material.outcome) if material.outcome else {},
        policy=None if material.outcome is None else questions.played[0].policy,
        questions=questions.digest(),
        code=source_hash(),
        seen=tuple(sorted(before | {episode.case.place for episode in learnt})),
    )
    for episode in learnt:
        assert episode.views is not None
        (earlier or settings).require_known(episode.views)
    return settings


def _baselines(questions: Transitions) -> dict[str, Baselines]:
    tasks = {str(task): questions.tasks == task for task in np.unique(questions.tasks)}
    return {
        task: fit_baselines(questions.outcomes[own], questions.elapsed[own], len(set(questions.owners[own])))
        for task, own in tasks.items()
    }
