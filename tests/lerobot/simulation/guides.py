"""The text of the guides."""

import re
import shlex
from pathlib import Path


def block(page, language):
    text = (Path(__file__).parents[3] / "docs" / page).read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.S)[1]


def commands(page):
    """The words that follow `surefoot`, by the name of their command."""
    lines = map(shlex.split, block(page, "sh").replace("\\\n", "").splitlines())
    return {words[1]: words[1:] for words in lines}
