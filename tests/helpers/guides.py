"""The text of the guides, for tests that follow them."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)


def block(page, language):
    return blocks(page, language)[0]


def lines(page, number=0):
    """Each command of a shell block, as the words that follow `surefoot`."""
    return [shlex.split(line)[1:] for line in blocks(page, "sh")[number].replace("\\\n", "").splitlines()]


def commands(page):
    """The first block's lines, by the name of their command."""
    return {words[0]: words for words in lines(page)}
