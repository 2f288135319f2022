"""Episodes that an environment or policy broke off. They are left out of a rate, which says so."""

from dataclasses import dataclass

from surefoot.base.statistics import Interval
from surefoot.episodes.model import Episodes

_MOST_CAUSES = 5


@dataclass(frozen=True, kw_only=True)
class Breakdowns:
    faults: int = 0
    fault_causes: tuple[str, ...] = ()  # of the first few
    # Faults need not be at random, so this is the rate had they all failed, and had they all succeeded.
    fault_bounds: Interval | None = None

    @staticmethod
    def among(played: Episodes) -> "Breakdowns":
        if not (causes := [f"Episode {e.name}: {e.fault}" for e in played if e.fault]):
            return Breakdowns()
        successes, count = int(played.succeeded.sum()), len(causes) + sum(e.outcome.known for e in played)
        bounds = successes / count, (successes + len(causes)) / count
        return Breakdowns(faults=len(causes), fault_causes=tuple(causes[:_MOST_CAUSES]), fault_bounds=bounds)

    def fault_note(self) -> str | None:
        """What to say beside the rate."""
        if self.fault_bounds is None:
            return None
        low, high = (f"{100 * end:.1f}" for end in self.fault_bounds)
        return (
            f"{self.faults} broke off, and are left out of the rate. With them it would be {low} to "
            f"{high} %. {self.fault_causes[0]}"
        )
