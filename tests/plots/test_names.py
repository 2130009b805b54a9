"""A name is drawn as the text that it is."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from ab_pymc import plots
from ab_pymc.render import figures
from ab_pymc.render.figures import name_labels

NAMES = ["<b>x</b>", "=1+1", "a_b$%[red]", r"_$\frac$", r"x\$y"]


@pytest.mark.parametrize("plot", [plots.plot_prob_best, plots.plot_sensitivity])
def test_markup_and_formulas_stay_text(compared, plot):
    table = pd.DataFrame(np.random.default_rng(0).random((20, 5)), columns=NAMES)
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot(compared(table)).savefig(picture, format="svg")
    assert set(NAMES) <= set(ElementTree.fromstring(picture.getvalue()).itertext())


def test_no_character_is_drawn_as_a_box(compared):
    # The arc is in a font that comes with matplotlib, but not in its default one.
    names = ["通义", "模型", "\N{ARC}\N{SCRIPT SMALL G}"]
    table = pd.DataFrame(np.random.default_rng(0).random((20, 3)), columns=names)
    figure = plots.plot_prob_best(compared(table))
    figure.savefig(io.BytesIO())  # a missing glyph would warn, and warnings are errors
    assert len({tick.get_text() for tick in figure.axes[0].get_yticklabels()}) == 3


def test_a_character_in_no_font_is_spelled_out():
    assert figures.drawable("é\U0010fffd\n") == r"é\U0010fffd\n"


def test_shortened_names_stay_distinct():
    first, second = name_labels([f"{'x' * 200}{middle}{'y' * 200}" for middle in "ab"])
    assert first != second
    assert len(first) < 120
