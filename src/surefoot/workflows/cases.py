"""Making a cohort of game cases."""

from collections.abc import Iterable, Mapping
from typing import Any

from surefoot.base.errors import SurefootError
from surefoot.episodes.origins import Case
from surefoot.tasks.games.cohorts import cohort, cohort_of

_COUNT = 200  # cases of a user's own game


def cases(
    *,
    scale: int | None = None,
    test_scale: int | None = None,
    tasks: Iterable[str] | None = None,
    env: str | None = None,
    arguments: Mapping[str, Any] | None = None,
    count: int | None = None,
    seed: int = 0,
) -> tuple[Case, ...]:
    """The built-in games' 228 cases times `scale`; or `count` cases of the one game `env`."""
    if env is None:
        if arguments or count is not None:
            raise SurefootError(
                "--count and --env-arg describe one game. Name it with --env, or use --scale."
            )
        return cohort(1 if scale is None else scale, seed, tasks, test_scale)
    if (scale, test_scale, tasks) != (None, None, None):
        raise SurefootError(
            "--scale, --test-scale and --task are for the built-in cohort. With --env, use --count."
        )
    return cohort_of(env, arguments, _COUNT if count is None else count, seed)
