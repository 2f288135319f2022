"""The user's own single files of Python, such as an environment or a policy, travel with the work.

Workers import them by name, which pickling by value does not serve. Ray's `runtime_env` uploads files only
in `ray.init`: before later ones are imported, and never where the user has joined the cluster already.
"""

import sys
import sysconfig
from dataclasses import dataclass
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path
from typing import Any


@dataclass(frozen=True, eq=False)
class LooseFiles(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports each from memory, under the path that it has where the run started."""

    paths: dict[str, str]  # by module
    sources: dict[str, bytes]  # by path

    @classmethod
    def imported(cls) -> "LooseFiles":
        """The modules in use that are neither installed nor part of a package."""
        paths = {}
        for name, module in list(sys.modules.items()):
            file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
            installed = file.is_relative_to(sysconfig.get_path("stdlib")) or "-packages" in str(file)
            if file.name == f"{name}.py" and name != "__main__" and not installed and file.is_file():
                paths[name] = str(file)
        return cls(paths, {path: Path(path).read_bytes() for path in paths.values()})

    def install(self) -> None:
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if not isinstance(finder, LooseFiles))]

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return spec_from_loader(fullname, self) if fullname in self.paths else None

    def get_filename(self, fullname: str) -> str:
        return self.paths[fullname]

    def get_data(self, path: str) -> bytes:
        return self.sources[path]
