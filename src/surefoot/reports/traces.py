"""What is shown of a task that has neither a drawing nor pictures of its own."""

import numpy as np

from surefoot.episodes.model import Episode, Schema
from surefoot.tasks.drawings.shapes import BLUE, GREY, INK, ORANGE, Drawing, Shape, box

_MOST_TRACES, _MOST_POINTS = 6, 400


class Traces(Drawing):
    """The first numbers of the observation and of the action against time, each on its own scale."""

    elastic = True

    def __init__(self, episode: Episode, schema: Schema) -> None:
        seen = zip(schema.number_names[:_MOST_TRACES], episode.observations.T, strict=False)
        sent = zip(schema.action_names[: _MOST_TRACES // 2], episode.actions.T, strict=False)
        self._traces = [(*trace, BLUE) for trace in seen] + [(*trace, ORANGE) for trace in sent]
        self._xs = np.linspace(0.1, 11.9, len(episode))
        self.bounds = (0, 0, 12, len(self._traces))

    def backdrop(self) -> list[Shape]:
        shapes, some = [], slice(None, None, -(-len(self._xs) // _MOST_POINTS))
        for row, (name, values, colour) in enumerate(self._traces):
            ys = row + 0.92 - 0.55 * (values - values.min()) / (np.ptp(values) or 1)
            label = f"{name}: {values.min():.3g} to {values.max():.3g}"
            shapes += [
                box(0, row, 12, row + 1, GREY + ("12" if row % 2 else "00")),
                Shape("line", np.c_[self._xs, ys][some], colour, 1.5),
                Shape("text", [(0.1, row + 0.2)], INK, 11, label),
            ]
        return shapes

    def scene(self, step: int) -> list[Shape]:
        return [Shape("line", [(self._xs[step], 0), (self._xs[step], len(self._traces))], INK, 1.5)]
