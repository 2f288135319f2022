"""The compact backbone: the facts that the text shows, as numbers, through a small network."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn

from surefoot.base.networks import Standardise, tensor
from surefoot.base.types import Array
from surefoot.critics.critic import WEIGHTS
from surefoot.critics.games.settings import Task
from surefoot.critics.head import Headed
from surefoot.critics.settings import Kind
from surefoot.episodes.views import Views

_WIDTH, _LAYERS = 128, 3
_FARTHEST = 6.0  # deviations, so that a fact far outside the training range cannot drown the others


class _Facts(nn.Module):
    """Each task has inputs of its own: its facts, the steps left and the move. The layers are shared."""

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        super().__init__()
        sizes = [task.fact_count + 1 + len(task.moves) for task in tasks.values()]
        self.scales = nn.ModuleList(map(Standardise, sizes))
        self.entries = nn.ModuleList(nn.Linear(size, _WIDTH) for size in sizes)
        self.choosing = nn.Parameter(torch.zeros(_WIDTH))  # says that the question is a Choice
        self.layers = nn.Sequential()
        for _ in range(_LAYERS - 1):
            self.layers.extend([nn.LayerNorm(_WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH)])

    def forward(self, inputs: Mapping[int, Tensor], order: Tensor, choice: bool) -> Tensor:
        """`inputs` holds some tasks' rows, and `order` puts them back in their places."""
        scaled = {task: self.scales[task](rows).clamp(-_FARTHEST, _FARTHEST) for task, rows in inputs.items()}
        entered = torch.cat([self.entries[task](rows) for task, rows in scaled.items()])[order]
        hidden: Tensor = self.layers(entered + self.choosing if choice else entered)
        return hidden


class CompactModel(Headed):
    def __init__(self, tasks: Mapping[str, Task]) -> None:
        super().__init__()
        self._tasks, self.backbone = dict(tasks), _Facts(tasks)
        self.add_head(_WIDTH)

    def fit_scales(self, views: Views) -> None:
        for task, (_, rows) in self._inputs(views, views.offered).items():
            scale = self.backbone.scales[task]
            assert isinstance(scale, Standardise)
            scale.fit(rows)

    def read(
        self, views: Views, asked: Array, kind: Kind, most_questions: int, most_tokens: int
    ) -> Iterator[tuple[Array, Tensor]]:
        for start in range(0, len(views), most_questions):
            part = np.arange(start, min(start + most_questions, len(views)))
            inputs = self._inputs(views if len(part) == len(views) else views[part], asked[part])
            order = np.concatenate([places for places, _ in inputs.values()]).argsort()
            rows = {task: rows for task, (_, rows) in inputs.items()}
            hidden = self.backbone(rows, torch.tensor(order, device=self.device), kind == "choice")
            yield part, self.head(hidden, asked[part], kind == "choice")

    def save_into(self, folder: Path) -> None:
        save_file(self.weights(), folder / WEIGHTS)

    def _inputs(self, views: Views, asked: Array) -> dict[int, tuple[Array, Tensor]]:
        """For each task that is present: its places among the asked moves, and a row for each."""
        owners, moves = np.nonzero(asked)
        inputs = {}
        for index, (name, task) in enumerate(self._tasks.items()):
            if len(places := np.flatnonzero((views.tasks == name)[owners])):
                at, move = owners[places], moves[places]
                clock = np.log1p(views.steps_left[at, None])
                columns = [views.facts[at, move, : task.fact_count], clock, np.eye(len(task.moves))[move]]
                inputs[index] = places, tensor(np.concatenate(columns, axis=1, dtype=np.float32), self.device)
        return inputs
