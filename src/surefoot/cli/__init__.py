"""The command line: parse, call the library, present."""

from importlib.metadata import version
from typing import Annotated

import typer

from surefoot.cli import critics, data, experiments, games, improve, pages, policies, rollouts, serve, wrap
from surefoot.cli.shell import command

main = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(version("surefoot"))
        raise typer.Exit


@main.callback()
def _surefoot(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Commit to the right action chunk, and know the odds of success."""


for _function in (
    improve.demo,
    data.inspect,
    data.record,
    policies.fit,
    wrap.wrap,
    policies.advise,
    rollouts.rollout,
    rollouts.sweep,
    critics.train,
    critics.attach,
    critics.score,
    improve.improve,
    serve.serve,
    games.cases,
    games.questions,
    experiments.replay,
    experiments.experiment,
    experiments.summarize,
    pages.show,
    pages.lab,
    wrap.trust,
):
    main.command()(command(_function))
