"""Commit to the right action chunk, and know the odds of success."""

import surefoot.tasks  # noqa: F401  registers the environments
