"""The array and settings types that every layer uses."""

from os import PathLike
from typing import Any, Self, TypeAlias

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Array: TypeAlias = NDArray[Any]
Location: TypeAlias = str | PathLike[str]


class Settings(BaseModel):
    """Frozen, validated values that can be saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A validated copy with some fields changed. A change of `None` leaves its field alone."""
        given = {name: value for name, value in changes.items() if value is not None}
        return type(self)(**{**dict(self), **given})
