"""How long the command line takes to say anything."""

from . import Row, command


def helping(words):
    return lambda: command(*words, "--help")


ROWS = [Row("help", "`surefoot --help`", helping, {"All commands": [], "One command": ["rollout"]})]
