"""One HTML file that opens with no network."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader
from plotly import graph_objects as go
from plotly.offline import get_plotlyjs


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    figure: go.Figure | None = None


def write_page(file: Path, title: str, lead: str, sections: Sequence[Section]) -> None:
    template = Environment(loader=PackageLoader("surefoot", "reports"), autoescape=True).get_template(
        "page.html"
    )
    page = template.render(title=title, lead=lead, sections=sections, plotly=get_plotlyjs())
    file.write_text(page, encoding="utf-8")
