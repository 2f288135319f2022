"""Opening a foreign policy by its source, once the user has named that source.

An agent's folder may come from anyone, and its source is code to run or an address to send observations to.
So `wrap` notes each source in the user's own configuration, and only noted ones are opened.
"""

from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.importing import located
from surefoot.policies.wrapped.function import FunctionPolicy
from surefoot.policies.wrapped.keys import KeyMap, key_map
from surefoot.policies.wrapped.source import Source


def settle(source: str) -> str:
    """The source as it is stored, which means the same from any folder."""
    if is_server(source):
        return source
    return str(Path(source).resolve()) if Path(source).is_dir() else located(source)


def open_policy(source: str, task: str | None, device: str, keys: KeyMap = ()) -> Source:
    if is_server(source):
        from surefoot.policies.wrapped.openpi import OpenpiPolicy

        return OpenpiPolicy(source, task, keys=key_map(keys))
    if Path(source).is_dir() or (":" not in source and source.count("/") == 1 and not source.endswith(".py")):
        from surefoot.policies.wrapped.lerobot import LeRobotPolicy

        return LeRobotPolicy(source, task, device)
    if ":" not in source:
        raise SurefootError(
            f"Cannot wrap {source}. Give file.py:function, module:function, a LeRobot checkpoint's folder or "
            "hub id, or an openpi server's ws:// address."
        )
    return FunctionPolicy(source, task)


def is_server(source: str) -> bool:
    return source.startswith(("ws://", "wss://"))
