"""The array and settings types that every layer uses."""

from os import PathLike
from typing import Any, Self, TypeAlias

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from surefoot.base.errors import SurefootError, explain

Array: TypeAlias = NDArray[Any]
Weights: TypeAlias = dict[str, Array]
Location: TypeAlias = str | PathLike[str]


class Settings(BaseModel):
    """Frozen, validated values that can be saved as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Settings from a user's values. A value of `None` leaves its field at the default."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            raise SurefootError(explain(error)) from error

    def but(self, **changes: Any) -> Self:
        """A validated copy with some fields changed. A change of `None` leaves its field alone."""
        given = {name: value for name, value in changes.items() if value is not None}
        return self.checked(**{**dict(self), **given})
