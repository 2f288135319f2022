"""The command that allows a stored file to name code."""

from typing import Annotated

from typer import Argument

from surefoot.cli.shell import Answer


def trust(
    name: Annotated[str, Argument(help="An environment's module, or a wrapped policy's source.")],
) -> Answer:
    """Let episodes, cases and agents that name this code run it on this machine."""
    from surefoot.base.trust import trust

    trust(name)
    return Answer({"trusted": name}, f"Stored files may now run {name}.")
