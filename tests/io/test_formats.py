"""Every format gives the same table, and every limit is refused."""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlwt
from scipy.io import arff
from xopen import xopen

from ab_pymc import InputError, read_table
from ab_pymc.tables import limits

FRAME = pd.DataFrame({"id": [5, 3, 9], "a": [0.5, 0.25, 1.0], "b": [True, False, True]})
VALUES = [[0.5, 1], [0.25, 0], [1, 1]]


def write_zstd(path):
    with xopen(path, "w", threads=0) as stream:
        FRAME.to_csv(stream)


WRITERS = {
    "t.parquet": lambda path: FRAME.to_parquet(path),
    "indexed.parquet": lambda path: FRAME.set_index("id").to_parquet(path),
    "parquet.csv": lambda path: FRAME.to_parquet(path),
    "t.feather": lambda path: FRAME.to_feather(path),
    "t.xlsx": lambda path: FRAME.to_excel(path),
    "offset.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "t.csv.zst": write_zstd,
    "plain.csv.gz": lambda path: FRAME.to_csv(path, compression=None),
    "t.parquet.gz": lambda path: path.write_bytes(gzip.compress(FRAME.to_parquet())),
    "jsonl.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "columns.json": lambda path: FRAME.to_json(path),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "table.json": lambda path: FRAME.to_json(path, orient="table"),
    "structured.npy": lambda path: np.save(path, FRAME.to_records(index=False)),
    "vectors.npz": lambda path: np.savez_compressed(path, **FRAME),
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats_agree(tmp_path, name):
    WRITERS[name](tmp_path / name)
    table = read_table(tmp_path / name)
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)
    assert table.ids.tolist() == [5, 3, 9]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_frames_take_options(convert):
    table = read_table(convert(FRAME.assign(c=1.0)), ignore="c")
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


def test_nested_and_dotted_columns_of_parquet(tmp_path):
    pd.DataFrame({"v1.5": [0, 1], "m": [{"a": 2}, {"a": 3}]}).to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert (table.names, table.values.tolist()) == (("v1.5", "m.a"), [[0, 2], [1, 3]])


@pytest.mark.parametrize(
    "name", ["t.parquet", "t.feather", "t.xlsx", "structured.npy", "vectors.npz"]
)
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="Save it again"):
        read_table(path)


def test_numpy_matrix_and_archive(tmp_path):
    np.save(tmp_path / "t.npy", np.array(VALUES, dtype=">f4"))
    np.savez(tmp_path / "t.npz", losses=VALUES, seeds=[1, 2])
    assert read_table(tmp_path / "t.npy").values.tolist() == VALUES
    assert read_table(tmp_path / "t.npz", sheet="losses").values.tolist() == VALUES
    with pytest.raises(InputError, match="sheet="):
        read_table(tmp_path / "t.npz")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}, {}]]), "never loaded"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros((2, 2), complex), "complex"),
        (np.array([[0, 1], [np.nan, np.nan], [1, 1]]), "Row 2, column 'f1' is missing"),
    ],
)
def test_unusable_arrays(tmp_path, array, message):
    np.save(tmp_path / "t.npy", array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.npy")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_with_a_table_is_read_and_two_need_a_choice(tmp_path):
    rows = [["Results"], [], ["id", "a", "b"], [1, "0,5", 1], [], [2, "25%", 0], ["Total", 0.75, 1]]
    table = read_table(workbook(tmp_path / "t.xlsx", about=[["Read me"]], data=rows))
    assert table.values.tolist() == VALUES[:2]
    assert "Read the sheet 'data', not 'about'." in table.notes
    path = workbook(tmp_path / "two.xlsx", old=rows, new=[["x", "y"], [0, 1], [1, 1]])
    with pytest.raises(InputError, match="sheet="):
        read_table(path)
    assert read_table(path, sheet="new").names == read_table(path, sheet=2).names == ("x", "y")


@pytest.mark.parametrize(
    ("cell", "fault"), [("#DIV/0!", "holds"), ("=1+1", "is a formula with no stored value")]
)
def test_errors_and_formulas_never_computed_are_refused(tmp_path, cell, fault):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"], [0, 1], [1, cell], [1, 1]])
    with pytest.raises(InputError, match=f"Row 2, column 'b' {fault}"):
        read_table(path)


def test_old_workbooks(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for row, cells in enumerate([list(FRAME), *FRAME.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(tmp_path / "t.xls")
    assert read_table(tmp_path / "t.xls").values.tolist() == VALUES
    sheet.row(2).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "t.xls")
    with pytest.raises(InputError, match="holds '#DIV/0!'"):
        read_table(tmp_path / "t.xls")


def test_json_keys_pair_the_values_whatever_their_order(write):
    table = read_table(write('{"a": {"x": 0, "y": 1}, "b": {"y": 3, "x": 2}}', "t.json"))
    assert table.values.tolist() == [[0, 2], [1, 3]]
    nested = [{"id": 1, "loss": {"a": 0, "b": 2}}, {"loss": {"b": 3, "a": 1}, "id": 2}]
    table = read_table(write(nested, "t.jsonl"))
    assert (table.names, table.values.tolist()) == (("loss.a", "loss.b"), [[0, 2], [1, 3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 0, "b": 1}\n{"a": 0, "b": 1}\n{"a": 0, "b\n', "Line 3 is not valid JSON"),
        ('[\n{"a": 0},\n]', "Line [23] is not valid JSON"),
        ('{"a": 0, "b": 1, "a": 1}\n', "duplicate key 'a'"),
        ('{"a": 0, "b": 1}\n{"a": null, "b": null}\n', "Row 2, column 'a' is missing"),
        ('{"a": 0, "b": 1}\n{"a": 1, "b": [1]}\n', "Row 2, column 'b' holds"),
        ('{"a": 0, "b": 1}\n7\n', "Item 2 is not an object"),
        ('{"a": [0, 1], "b": [1]}', "differ in length"),
        ('{"a": 0.2, "b": 0.3}', "single row"),
        ('{"a": 0, "b": 1}\n{"a": 1, "b": 1' + "0" * 400 + "}\n", "Row 2, column 'b' is infinite"),
        ("[" * 100_000, "nested too deeply"),
        ("[]", "empty"),
        ('{"results": {}, "n-shot": {}}', "--log_samples"),
    ],
    ids=lambda value: value[:30],
)
def test_faulty_json(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text, "t.json"))


@pytest.mark.parametrize(
    ("member", "message"),
    [("_journal/start.json", "no samples"), ("content.xml", ".xlsx"), ("a.csv", "Unpack")],
)
def test_other_archives_get_advice(tmp_path, member, message):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr(member, "{}")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx", "t.jsonl", "vectors.npz"])
def test_limits_hold_for_every_format(tmp_path, monkeypatch, name, limit):
    WRITERS.get(name, FRAME.to_csv)(tmp_path / name)
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=r"limit (is|of) 2\b"):
        read_table(tmp_path / name)


def test_limits_are_checked_before_parsing(write, monkeypatch):
    monkeypatch.setattr(pd, "read_csv", None)
    with pytest.raises(InputError, match="20,001 columns"):
        read_table(write("a," * 20_000 + "a\n"))
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 1000)}
    np.lib.format.write_array_header_1_0(header, shape)
    with pytest.raises(InputError, match="10,000,000,000 cells"):
        read_table(write(header.getvalue(), "t.npy"))
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_table(write(gzip.compress(b"0,1\n" * 1000)))


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.json"])
def test_the_limit_on_cells_is_exact_and_early(tmp_path, monkeypatch, name):
    frame, path = pd.DataFrame(np.eye(1000, 3), columns=list("abc")), tmp_path / name
    if name == "t.csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=name == "t.jsonl", indent=name == "t.json")
    monkeypatch.setattr(limits, "MAX_CELLS", 3000)
    assert read_table(path).values.shape == (1000, 3)
    if name != "t.json":  # a fault further down would be met first if the file were parsed
        path.write_text(path.read_text() + '"\n')
        with pytest.raises(InputError, match="3,003 cells"):
            read_table(path)


# The layouts are those of the writers' source: trec_eval's meas_print_single.c and
# get_trec_results.c, and promptfoo's writeOutput and its CSV headers.
TREC = [("num_ret", "301", 500), ("map", "301", "0.0324"), ("map", "all", "0.0324")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((Path(arff.__file__).parent / "tests/data/iris.arff").read_text(), "ARFF"),
        ("".join(f"{name:22}\t{query}\t{value}\n" for name, query, value in TREC), "trec_eval"),
        ("301 Q0 d1 1 2.5 run\n301 Q0 d2 2 1.5 run\n", "trec_eval"),
        ('{\n  "evalId": "e",\n  "results": {"version": 3, "results": []}\n}', "promptfoo"),
        ('{"testIdx": 0, "promptIdx": 0, "score": 1}\n' * 3, "promptfoo"),
        ("q,[a] p,Status,Score,Named Scores,Grader Reason,Comment\nx,y,PASS,1,,,\n", "promptfoo"),
        ("q,[a] p,[b] p\nx,[PASS] y,[FAIL] z\n", "promptfoo"),
        ('{"results": {"version": 2}, "config": {"tests": []}}', "not one table"),
        ('{"name": "x", "scores": {"a": 1}}', "not one table"),
    ],
    ids=lambda value: value[:20],
)
def test_other_tools_files_are_told_what_to_export(write, text, message):
    with pytest.raises(InputError, match=f"{message}.*Export.* CSV"):
        read_table(write(text))


def test_another_tools_file_is_read_once_its_columns_are_named(write):
    rows = [{"testIdx": t, "promptIdx": p, "score": t * p} for t in (1, 2) for p in (0, 1)]
    table = read_table(write(rows), model_column="promptIdx", id_column="testIdx", metric="score")
    assert table.values.tolist() == [[0, 1], [0, 2]]


def test_a_sparse_long_table_is_refused_before_it_is_spread_out(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 200)
    rows = {"id": [*range(20), *range(20)], "model": [f"m{at // 2}" for at in range(40)], "loss": 0}
    with pytest.raises(InputError, match="400 cells"):
        read_table(pd.DataFrame(rows))
