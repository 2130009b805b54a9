"""A text file as people save it gives the same table as a clean one, or names the cause."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys

import numpy as np
import pytest

from ab_pymc import InputError, read_table
from ab_pymc.io.frames import read_frame
from ab_pymc.io.source import Format

CLEAN = "id,a,é\nq1,0.5,1\nq2,0.25,0\nq3,-1.5,0.75\n"
VALUES = [[0.5, 1], [0.25, 0], [-1.5, 0.75]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "decimal commas under a title": "Results, final\n" + EUROPEAN,
    "quoted decimal commas": 'id,a,é\nq1,"0,5",1\nq2,"0,25",0\nq3,"-1,5","0,75"\n',
    "semicolons with points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "markdown": "|id|a|é|\n|---|--:|---|\n| q1 | 0.5 | 1 |\n|q2|0.25|0|\n|q3|-1.5|0.75|\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + EUROPEAN,
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "separate accent": CLEAN.replace("é", "e\u0301"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "My results\n\n" + CLEAN,
    "padded title": "My results,,\n,,\n" + CLEAN,
    "export details": "Exported by,me\nRows,3\n\n" + CLEAN,
    "comments": "# made by a script, on Monday, at noon\n" + CLEAN,
    "row of groups": "Key,Models,Models\n" + CLEAN,
    "row of units": CLEAN.replace("é\n", "é\n,(s),(s)\n"),
    "footer": CLEAN + "\nSource: our lab\n",
    "empty rows": CLEAN.replace("\nq2", "\n\n,,\nq2") + ",,\n\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", "\xa0\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "truth values": CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",False\n"),
    "percentages": "id,a,é\nq1,50%,100%\nq2,25 %,0%\nq3,-150%,75.0%\n",
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("0.25", "2.5E-01"),
    "unnamed index": ",id,a,é\n0,q1,0.5,1\n1,q2,0.25,0\n2,q3,-1.5,0.75\n",
    "R row names": '"a" "é"\n"q1" 0.5 1\n"q2" 0.25 0\n"q3" -1.5 0.75\n',
    "line break in a cell": 'id,a,é,text\nq1,0.5,1,"x\ny"\nq2,0.25,0,z\nq3,-1.5,0.75,"u,v"\n',
    "mean and deviation": CLEAN + "Mean,-0.25,0.58\nSD,1.09,0.52\n",
    "total": CLEAN + "\nTOTAL:,-0.75,1.75\n",
    "opening mean": CLEAN.replace("é\n", "é\nmean,-0.25,0.583\n"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_reads_as_the_clean_file(write, how):
    table = read_table(write(SAVED[how]))
    assert table.names == ("a", "é")
    assert table.values.tolist() == VALUES
    assert table.ids.tolist() == ["q1", "q2", "q3"]


def test_notes_say_what_was_read_and_left_out(write):
    text = "Trial 7\nid;topic;a;b\n1;x;50%;0,5\n;;;\n2;y;25%;0,5\nmean;;37,5%;0,5\n"
    notes = " ".join(read_table(write(text)).notes)
    for part in ["2 examples and 2 predictors", "named by 'id'", "'topic'", "'mean'", "Trial 7"]:
        assert part in notes
    for part in ["semicolons", "comma", "Percentages", "1 empty row"]:
        assert part in notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "empty"),
        ("id,a\n1,0\n2,1\n3,1\n", "only one predictor, 'a'"),
        ("a,b\n0.2,0.3\n", "single row.*averaged"),
        ("model,accuracy\nx,0.9\ny,0.8\n", "already averaged"),
        ("a,b,a\n0,1,0\n1,1,0\n", "Duplicate.*'a'"),
        ("a,b, a \n0,1,0\n1,1,0\n", "Duplicate.*'a'"),
        ("a,b\n0,1\n1,\n0,0\n", "Row 2, column 'b' is missing"),
        ("a,b\n0,1\nNA,NA\n0,0\n", "Row 2, column 'a' is missing"),
        ("a,b,c\n0,1,1\n1,0\n0,0,0\n", "Row 2, column 'c' is missing"),
        ("a,b,c\n0,1,\n1,0,\n0,0,\n", r"missing from 'c' \(3\)"),
        ("id,a,b\nx,0,1\ny,inf,1\n", r"Row 2 \(id y\), column 'a' is infinite"),
        ("a,b\n0,1\n1,oops\n0,0\n", "Row 2, column 'b' holds 'oops'"),
        ("a,b,c\n0,1,oops\n1,0,oops\n0,0,1\n", "Row 1, column 'c' holds 'oops'"),
        ("a,b,c\n0,1,#DIV/0!\n1,0,#DIV/0!\n", "Row 1, column 'c' holds '#DIV/0!'"),
        ("a,b,c\n0,1,0.5 s\n1,0,0.7 s\n", "Row 1, column 'c' holds '0.5 s'"),
        ("a,b\n0,1\n1,0,5\n0,0\n1,1\n", "Row 2 has a value in column 3, which has no name"),
        ("a,b\n1,5,2,3\n2,5,3,7\n", "Row 1 has a value in column 3, which has no name"),
        ("a,b\n" + "0,1\n" * 300 + "0,1,5\n", "Line 302 has 3 cells"),
        ('a,b\n0,1\n0,1\n0,1\n1,"0\n', "quote.*never closed"),
        ("a,b\n0,1\n1,1\x005\n", "Line 3 holds a zero byte"),
        ("a,b\n50%,1%\n60,2%\n", "Row 2, column 'a' is 60 among percentages"),
        ('a,b\n"1,234",5\n"2,500",7\n', "decimal="),
        ("a;b\n1.234;987\n2.500;765\n", "decimal="),
        ("0.1,0.5\n0.3,0.2\n0.4,0.1\n", "header=False"),
        ("0,1\n1,1\n0,0\n", "header=False"),
        (b"a,\x81\n0,1\n1,0\n", "encoding="),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("<html><table></table></html>", "web page"),
        (b"\x80\x04N.", "pickle"),
        (b"\x89HDF\r\n", "ab-pymc show"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals_name_the_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text))


@pytest.mark.parametrize(
    ("text", "options", "names", "first_row"),
    [
        ('a,b\n"1,234",5\n"2,500",7\n', {"decimal": "."}, ("a", "b"), [1234, 5]),
        ('a,b\n"1,234",5\n"2,500",7\n', {"decimal": ","}, ("a", "b"), [1.234, 5]),
        ("a;b\n1.234;0,5\n2.500,5;7\n", {}, ("a", "b"), [1234, 0.5]),
        ("a;b\n1,234;5\n2,500;7\n", {}, ("a", "b"), [1.234, 5]),
        ("0.1,0.5\n0.3,0.2\n0.4,0.1\n", {"header": False}, ("f1", "f2"), [0.1, 0.5]),
        ("0.1,0.5\n0.3,0.2\n0.4,0.1\n", {"header": True}, ("0.1", "0.5"), [0.3, 0.2]),
        ("1,1,0\n0,1,0\n1,0,0\n", {}, ("f1", "f2", "f3"), [1, 1, 0]),
        ("x,1,1\ny,0,1\nz,1,0\n", {}, ("f1", "f2"), [1, 1]),
        ("0,5;0,5\n0,25;1\n", {}, ("f1", "f2"), [0.5, 0.5]),
        (",0,1\n0,1,0\n1,1,1\n2,0,1\n", {}, ("0", "1"), [1, 0]),
        ("0,1,2\n0.5,1,0\n1,1,1\n", {}, ("0", "1", "2"), [0.5, 1, 0]),
        ("id,0.1,10\n1,1,0\n2,1,1\n", {}, ("0.1", "10"), [1, 0]),
        ("1,2\na:b\n0:1\n1:1\n", {"skip_rows": 1, "delimiter": ":"}, ("a", "b"), [0, 1]),
        ("а,б\n0,1\n1,1\n".encode("cp1251"), {"encoding": "cp1251"}, ("а", "б"), [0, 1]),  # noqa: RUF001
    ],
)
def test_headers_and_marks(write, text, options, names, first_row):
    table = read_table(write(text), **options)
    assert (table.names, table.values[0].tolist()) == (names, first_row)


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "f1 f2 f3"}])
def test_savetxt_keeps_every_row_and_digit(tmp_path, options):
    values = np.random.default_rng(0).normal(size=(300, 3))
    np.savetxt(tmp_path / "losses.txt", values, **options)
    table = read_table(tmp_path / "losses.txt")
    assert table.names == ("f1", "f2", "f3")
    np.testing.assert_array_equal(table.values, values)


@pytest.mark.parametrize(
    "first", ["0.1,3.1622776601683795,100.0", "0.1,0.31622776601683794,0.5", "50,50,200"]
)
@pytest.mark.parametrize("digits", [2, 16])
def test_a_first_row_of_settings_is_not_quietly_an_example(write, first, digits):
    rows = np.random.default_rng(0).random((8, 3)).round(digits)
    text = "\n".join([first, *(",".join(map(str, row)) for row in rows)])
    with pytest.raises(InputError, match=r"a header.\n.*header=True"):
        read_table(write(text))


def test_a_late_oddity_is_read_like_an_early_one(write):
    text = "a,b,note\n" + "0,1,x\n" * 40_000 + "TRUE,50%,é\n"
    assert read_table(write(text.encode("cp1252"))).values[-1].tolist() == [1, 0.5]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("first", ["BM25", "ID3"])
def test_a_header_may_start_as_a_picture_or_a_song_does(write, first, encoding):
    text = f"{first},réseau\n0,1\n1,1\n0,0\n"
    assert read_table(write(text.encode(encoding))).names == (first, "réseau")


def test_only_a_guess_of_windows_1252_gets_a_note(write):
    for name, noted in [("b", False), ("é", True)]:
        notes = read_table(write(f"a,{name}\n0,1\n1,1\n0,0\n".encode("cp1252"))).notes
        assert ("Windows-1252" in " ".join(notes)) is noted


def test_labels_that_look_like_gaps_or_numbers_stay_labels(write):
    text = "id,region,a,b\n007,NA,0,1\n7,EU,1,1\n1.10,NA,1,0\n1.1,None,0,0\n"
    table = read_table(write(text), groups="region")
    assert table.groups.tolist() == ["NA", "EU", "NA", "None"]
    assert len(set(table.ids)) == 4


def test_percentages_beside_bare_ones_are_questioned(write):
    with pytest.raises(InputError, match="Is 'b' in percent"):
        read_table(write("a,b\n50%,60.5\n70%,80.5\n"))


@pytest.mark.parametrize(
    "options",
    [
        {"encoding": "klingon"},
        {"encoding": "ascii"},
        {"encoding": "hex"},
        {"delimiter": "::"},
        {"decimal": ";"},
        {"skip_rows": -1},
        {"header": "yes"},
        {"missing": "drop"},
        {"layout": "tall"},
        {"groups": [1, 2, 3]},
    ],
)
def test_bad_options_are_named(write, options):
    with pytest.raises(InputError, match=next(iter(options))):
        read_table(write(CLEAN), **options)


@pytest.mark.parametrize("path", ["absent.csv", "", [], None, 3, "a\0b", "x" * 5000])
def test_bad_paths(path):
    with pytest.raises(InputError):
        read_table(path)


@pytest.mark.parametrize(
    "content", [CLEAN.encode("utf-16"), gzip.compress(CLEAN.encode(), mtime=0)]
)
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    table = read_table("-")
    assert table.values.tolist() == VALUES
    assert "standard input" in table.notes[0]


def test_read_frame_types_the_cells_and_interprets_nothing(write):
    frame = read_frame(write("Folds\n;model;score\n0;x;50%\n1;y;\n2;mean;12,5%\n"), Format())
    assert list(frame) == ["Unnamed: 0", "model", "score"]
    assert frame["model"].tolist() == ["x", "y", "mean"]
    np.testing.assert_array_equal(frame["score"], [0.5, np.nan, 0.125])


def test_a_csv_needs_nothing_heavy(write):
    heavy = {"scipy", "xarray", "pymc", "arviz", "matplotlib", "sklearn", "openpyxl", "polars"}
    code = (
        f"import sys, ab_pymc; ab_pymc.read_table(sys.argv[1]); print({heavy} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, write(CLEAN)], capture_output=True, text=True
    )
    assert done.stdout.strip() == "set()"
