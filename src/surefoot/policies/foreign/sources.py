"""Opening a foreign policy by its source, once the user has named that source.

An agent's folder may come from anyone, and its source is code to run or an address to send observations to.
So `wrap` notes each source in the user's own configuration, and only noted ones are opened.
"""

from pathlib import Path

from surefoot.base.errors import SurefootError
from surefoot.base.trust import is_trusted
from surefoot.policies.foreign.function import FunctionPolicy, located
from surefoot.policies.foreign.keys import KeyMap, key_map
from surefoot.policies.foreign.policy import Policy


def settle(source: str) -> str:
    """The source as it is stored, which means the same from any folder."""
    if is_server(source):
        return source
    return str(Path(source).resolve()) if Path(source).is_dir() else located(source)


def open_policy(source: str, task: str | None, device: str, keys: KeyMap = ()) -> Policy:
    if is_server(source):
        from surefoot.policies.foreign.openpi import OpenpiPolicy

        return OpenpiPolicy(source, task, keys=key_map(keys))
    if Path(source).is_dir() or (":" not in source and source.count("/") == 1 and not source.endswith(".py")):
        from surefoot.policies.foreign.lerobot import LeRobotPolicy

        return LeRobotPolicy(source, task, device)
    if ":" not in source:
        raise SurefootError(
            f"Cannot wrap {source}. Give file.py:function, module:function, a LeRobot checkpoint's folder or "
            "hub id, or an openpi server's ws:// address."
        )
    return FunctionPolicy(source, task)


def require_trusted(source: str) -> None:
    if not is_trusted(source):
        raise SurefootError(
            f"This agent runs {source}, which you have not wrapped on this machine. If you trust it, run "
            "`surefoot trust` on that source once."
        )


def is_server(source: str) -> bool:
    return source.startswith(("ws://", "wss://"))
