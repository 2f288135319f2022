"""Work that this process can do without, and so does in another, for a limited time."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from surefoot.rollouts.spreading.jobs import Died, pack, unpack
from surefoot.rollouts.spreading.local import Processes


class Aside:
    """One local worker. It keeps `work`, and whatever that holds, from item to item."""

    def __init__(self, work: Callable[[Any], Any]) -> None:
        self._engine = Processes(pack(work), 1, gpu=False, keep=False)

    def ask(self, item: Any, seconds: float) -> Any:
        """The result, or `Died` if the worker ended or is too late. Its errors are raised here."""
        future = self._engine.submit(pack(item))
        if not wait([future], min(max(seconds, 0), 1e6)).done:
            self._engine.close()
            return Died("no answer in time")
        return answer if isinstance(answer := self._engine.answer(future), Died) else unpack(answer)

    def close(self) -> None:
        self._engine.close()
