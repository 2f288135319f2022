"""Files that people may write themselves: presets, experiments and cases."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from surefoot.base.errors import SurefootError, explain
from surefoot.base.limits import read_text
from surefoot.base.types import Location, Settings

VERSION = 1


class Declared(Settings):
    """Settings that may state the `version` of their format. Those that state none are of version 1."""

    @model_validator(mode="before")
    @classmethod
    def _of_a_known_version(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and "version" in values):
            return values
        if type(version := values["version"]) is not int or version < 1:
            raise ValueError(f"version must be a whole number, such as {VERSION} (got {version!r:.40})")
        if version > VERSION:
            raise ValueError(
                f"it has format version {version}, and this Surefoot reads up to {VERSION}. Upgrade Surefoot."
            )
        return {name: value for name, value in values.items() if name != "version"}

    @classmethod
    def read(cls, file: Location) -> Self:
        """From a TOML file."""
        text = read_text(Path(file))
        try:
            return cls.model_validate(tomllib.loads(text))
        except ValidationError as error:
            raise SurefootError(f"{file}: {explain(error)}") from error
        except (ValueError, RecursionError) as error:
            raise SurefootError(f"{file} is not a TOML file: {error}.") from error
