"""The built-in presets: one TOML file each."""

from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.types import Location
from surefoot.features.preset import Preset


def find_preset(preset: Preset | Location | None) -> Preset:
    """A built-in preset by name, or a user's by its file."""
    if preset is None or isinstance(preset, Preset):
        return preset or Preset()
    built_in = {file.stem: file for file in Path(__file__).parent.glob("*.toml")}
    file = built_in.get(str(preset).lower(), Path(preset))
    if not file.is_file():
        raise SurefootError(
            f"There is no preset {str(preset)!r}. Name {', '.join(sorted(built_in))} or a TOML file."
        )
    return Preset.read(file)
