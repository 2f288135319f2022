"""From a user's arguments, or a file of them, to a LeRobot robot that is not yet connected."""

import importlib
import pkgutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PositiveFloat

from surefoot.base.errors import SurefootError, import_extra, lerobot
from surefoot.base.types import Location, Settings


class Rig(Settings):
    """What Surefoot needs to know besides the robot's own configuration."""

    fps: PositiveFloat
    low: float | tuple[float, ...] | None = None
    high: float | tuple[float, ...] | None = None
    module: str | None = None  # registers a robot that is not installed as a plugin
    environment_state: str | tuple[str, ...] = ()  # patterns of the features that are not the robot's state


def describe(config: Location | None, arguments: dict[str, Any]) -> tuple[Rig, Any]:
    """The rig and its robot. `arguments` override the file `config`, and their keys may be dotted paths."""
    fields = {} if config is None else _read(Path(config))
    for path, value in arguments.items():
        *parents, name = path.removeprefix("robot.").split(".")
        section = fields
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        nested = isinstance(value, str) and value.startswith(("{", "["))
        section[name] = _parse(value, path) if nested else value
    if "fps" not in fields:
        raise SurefootError("Give the rate at which the policy's data was recorded, as in --env-arg fps=30.")
    rig = Rig.checked(**{name: fields.pop(name, None) for name in Rig.model_fields})
    _register(rig.module)
    return rig, _robot(fields)


def _read(file: Path) -> dict[str, Any]:
    """The same keys as the arguments, or the configuration of a LeRobot command, with its `robot` section."""
    try:
        fields = _parse(file.expanduser().read_text(encoding="utf-8"), str(file))
    except (OSError, UnicodeError) as error:
        raise SurefootError(f"Cannot read the robot's configuration {file}: {error}") from error
    if not isinstance(fields, dict):
        raise SurefootError(f"{file} must hold keys and values, such as `type: so101_follower`.")
    if not isinstance(fields.get("robot"), dict):
        return fields
    around = (fields["dataset"] if isinstance(fields.get("dataset"), dict) else {}) | fields
    return {name: around[name] for name in Rig.model_fields if name in around} | dict(fields["robot"])


def _parse(text: str, where: str) -> Any:
    yaml = import_extra("yaml", "lerobot")
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise SurefootError(f"{where} is not YAML or JSON: {error}") from error


def _register(module: str | None) -> None:
    """Robots and cameras register their types as they are imported."""
    for package in lerobot("cameras"), lerobot("robots"):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            with suppress(ImportError):  # its drivers are not installed
                importlib.import_module(found.name)
    lerobot("utils.import_utils").register_third_party_plugins()
    if module:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise SurefootError(f"Cannot import {module}: {error}. Put its folder on PYTHONPATH.") from error


def _robot(fields: dict[str, Any]) -> Any:
    robots, draccus = lerobot("robots"), import_extra("draccus", "lerobot")
    known = sorted(robots.RobotConfig.get_known_choices())
    if (kind := fields.get("type")) not in known:
        raise SurefootError(
            f"Give the robot's type as one of {', '.join(known)} (got {kind!r}). For a robot of your own, "
            "install its plugin or give --env-arg module=NAME."
        )
    try:
        return robots.make_robot_from_config(draccus.decode(robots.RobotConfig, fields))
    except (draccus.utils.DraccusException, ImportError, KeyError, TypeError, ValueError) as error:
        raise SurefootError(f"LeRobot cannot make this {kind}: {error}") from error
