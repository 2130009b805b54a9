"""Who is shown, and room for their names however many and long they are."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.cells import cell_len, chop_cells

from ab_pymc import arguments
from ab_pymc.agnostic.description import measure_of
from ab_pymc.agnostic.result import Comparison, run_of
from ab_pymc.plots.figures import add_fonts, drawable, label
from ab_pymc.wording import counted

TOP = 50
SMALL = 9  # points
LINE = 0.16  # inches that a line of small text takes
_LETTER = 0.075  # and a letter of it
_MOST_SHOWN = 200
_NAME_WIDTH = 52


@dataclass(frozen=True)
class Leaders:
    """The predictors that a plot shows, likeliest best first."""

    columns: list[int]
    labels: list[str]
    hidden: int

    @classmethod
    def of(cls, result: Comparison, top: int, *, fewest: int = 1) -> Self:
        top = arguments.whole_number("top", top, at_least=fewest)
        ranking = run_of(result).ranking
        columns = [int(column) for column in ranking[: min(top, _MOST_SHOWN)]]
        labels = name_labels(result.table.names[column] for column in columns)
        return cls(columns, labels, len(ranking) - len(columns))

    @property
    def width(self) -> float:
        """Inches for the widest name."""
        return _LETTER * max(cell_len(line) for name in self.labels for line in name.split("\n"))

    @property
    def row_height(self) -> float:
        return 0.07 + LINE * max(name.count("\n") + 1 for name in self.labels)

    @property
    def left_out(self) -> str:
        return f"Not shown: {counted(self.hidden, 'more predictor')}." if self.hidden else ""

    def size(self, plot_width: float = 5.5) -> tuple[float, float]:
        """Inches for a figure with a row for each name."""
        return plot_width + max(self.width, 1), 1.8 + self.row_height * max(len(self.labels), 3)

    def name_rows(self, axes: Axes) -> None:
        """Put the leader at y = 0, on top."""
        axes.set_yticks(range(len(self.labels)), self.labels, fontsize=SMALL)
        axes.set_ylim(len(self.labels) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)


def measure(result: Comparison) -> str:
    """What a mean value is called."""
    return label(measure_of(run_of(result).problem))


def name_labels(names: Iterable[str]) -> list[str]:
    """Names on at most two lines. Any that look alike once shortened are numbered."""
    labels = [_name_label(name) for name in names]
    return [
        f"{name} ({place})" if labels.count(name) > 1 else name
        for place, name in enumerate(labels, 1)
    ]


def finish(figure: Figure, title: str, *notes: str) -> Figure:
    """Add the title and, beneath the plot, how to read it."""
    figure.suptitle(title, fontweight="bold", fontsize=12)
    lines = textwrap.wrap(" ".join(filter(None, notes)), int(figure.get_figwidth() / _LETTER))
    figure.set_figheight(figure.get_figheight() + LINE * len(lines))
    figure.supxlabel("\n".join(lines), fontsize=SMALL, color="#444444")
    return add_fonts(figure)


def _name_label(name: str) -> str:
    text = drawable(name)
    if cell_len(text) > 2 * _NAME_WIDTH:
        start, end = (chop_cells(part, _NAME_WIDTH - 1)[0] for part in (text, text[::-1]))
        lines = [f"{start}…", end[::-1]]
    else:
        lines = chop_cells(text, _NAME_WIDTH)
    return "\n".join(map(label, lines))
