"""Reading weights that may have come from anyone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from surefoot.base.errors import SurefootError
from surefoot.base.types import Location, Weights


def read_weights(file: Path) -> Weights:
    try:
        weights = load_file(file)
    except (SafetensorError, OSError, TypeError) as error:
        raise SurefootError(f"{file} is missing or damaged: {error}. Restore it from a copy.") from error
    if name := next((name for name, values in weights.items() if np.isnan(values).any()), None):
        raise SurefootError(f"{file} is damaged: {name} holds NaN. Restore it from a copy.")
    return weights


@contextmanager
def restoring(folder: Location) -> Iterator[None]:
    """Refuse weights that do not fit the settings beside them, which is how building from both can fail."""
    try:
        yield
    except SurefootError:
        raise
    except (LookupError, ValueError, TypeError, RuntimeError, ArithmeticError, MemoryError) as error:
        detail = " ".join(f"{type(error).__name__}: {error}".split())
        raise SurefootError(
            f"{folder} is damaged: its weights do not fit its config.json ({detail:.200}). Restore it from a "
            "copy."
        ) from error
