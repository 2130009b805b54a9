"""Terminal output: within the width, with every number and name whole."""

import io
import sys

import numpy as np
import pytest
from rich.cells import cell_len

import ab_pymc as ab
from ab_pymc.agnostic.description import conclusion_blocks, ranking_blocks
from ab_pymc.render.blocks import Grid, Paragraph, as_text, print_blocks

VALUES = np.random.default_rng(0).normal(size=(30, 49))
LONG = [f"{number:02}" + ("模型" if number % 7 else "org/") * (number // 2) for number in range(49)]
SCALES = {
    "plain": VALUES,
    "tiny": VALUES * 1e-6,
    "huge": VALUES * 1e50,
    "offset": VALUES + 1e9,
    "fine offset": VALUES / 1000 - 1e9,
    "mixed": (VALUES + 9) * np.logspace(-20, 20, 49),
}


def compared(table):
    return ab.compare(table, False, method="direct", draws=100, random_seed=0)


@pytest.mark.parametrize("scale", SCALES)
def test_long_names_on_any_scale_fit_in_80_columns(scale):
    result = compared(ab.Table(SCALES[scale], LONG))
    text, grid = repr(result), ranking_blocks(result._run)[0]
    assert max(map(cell_len, text.split("\n"))) <= 80
    joined = "".join(text.split())
    for (name, expected), row in zip(result.summary().iterrows(), grid.rows, strict=True):
        assert name in joined
        assert all(cell in text for cell in row[1:])
        printed = [float(number) for number in (*row[1:3], *row[3].split(" to "))]
        wanted = expected[["observed", "risk", "lower", "upper"]].tolist()
        assert printed == pytest.approx(wanted, abs=expected["sd"] / 2, rel=0)


def test_constants_keep_their_digits():
    text = repr(compared({"a": [1e9 + 1] * 12, "b": [1e9 + 2] * 12}))
    assert "1000000001 to 1000000001" in text


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_encoding_spells_out_what_it_lacks(encoding, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    blocks = [Grid(["name", "±"], [["模", "1"], ["\ud800", "2"]]), Paragraph("型", "Note")]
    print_blocks(blocks)
    print(as_text(blocks))
    text = stream.buffer.getvalue().decode(encoding)
    assert text.count(r"\u6a21") == text.count(r"\u578b") == text.count(r"\ud800") == 2
    assert ("+/-" if encoding == "ascii" else "±") in text


def test_markup_and_control_codes_stay_text(capsys):
    names = ["a_b$%[red]", "[/bold]", ":smile:", "<b>x</b>", "=1+1"]
    print_blocks([Grid(["name", "n"], [[name, "1"] for name in [*names, "\x1b[2J"]])])
    text = capsys.readouterr().out
    assert all(name in text for name in [*names, r"\x1b[2J"])


def test_too_many_columns_continue_below():
    numbers = [f"{column}23456789.123" for column in range(12)]
    text = as_text([Grid(["name", *"abcdefghijkl"], [["only", *numbers]])])
    assert max(map(len, text.split("\n"))) <= 80
    assert [word for word in text.split() if word in numbers] == numbers
    assert text.count("only") == 3


def test_two_thousand_predictors_give_a_short_summary_that_says_what_is_left_out():
    result = compared(np.random.default_rng(0).random((12, 2000)))
    text = repr(result)
    assert len(text.split("\n")) < 85
    assert "Not shown: 1,940 more predictors" in " ".join(text.split())


def test_the_conclusion_claims_a_winner_only_when_there_is_one():
    (unsettled,) = conclusion_blocks(compared(ab.examples.load("tutorial"))._run)
    (settled,) = conclusion_blocks(compared({"good": [0] * 30, "bad": [1] * 30})._run)
    assert "no predictor can be ruled out" in unsettled.text
    assert settled.text.startswith("good is very probably the best")
