"""A folder's files are read or named, never passed over."""

import gzip
from pathlib import Path

import pytest

from ab_pymc import InputError, read_table
from ab_pymc.io.source import files_of
from ab_pymc.messages import collecting
from tests.reading.remedies import offered, refusal

LOG = "m/samples_t_2026-01-02T03-04-05.6.jsonl"


def inside(folder):
    return [Path(file).relative_to(folder).as_posix() for file in files_of(folder)]


def test_a_compressed_file_is_one_of_the_models(write, tmp_path):
    write("id,loss\n1,1\n2,1\n", "a.csv")
    write(gzip.compress(b"id,loss\n2,0\n1,0.5\n"), "c.csv.gz")
    table = read_table(tmp_path)
    assert (table.names, table.values.tolist()) == (("a", "c"), [[1, 0.5], [1, 0]])


@pytest.mark.parametrize(
    ("taken", "named"),
    [
        (["a.csv", "b.feather"], ".c.csv"),
        (["a.csv", "b.csv.xz"], "a.csv.gz"),
        (["a/scores.csv", "b/deep/scores.csv"], "README.txt"),
        ([LOG], "summary.csv"),
    ],
)
def test_what_is_not_read_is_named(write, tmp_path, taken, named):
    for name in [*taken, named]:
        write("", name)
    with collecting() as said:
        assert inside(tmp_path) == taken
    assert said.notes == [f"Not read in {tmp_path}: {named!r}."]


@pytest.mark.parametrize("other", ["c.txt", "c/c.csv"])
def test_a_file_that_may_hold_another_model_is_a_question(write, tmp_path, other):
    files = [str(write("id,loss\n1,0\n2,1\n", name)) for name in ("a.csv", "b.csv", other)]
    with_it, without = offered(refusal(read_table, tmp_path))[0]
    assert (eval(with_it), eval(without)) == (files, files[:2])
    assert read_table(files).names == ("a", "b", "c")


def test_the_files_of_editors_and_systems_hold_no_results(write, tmp_path):
    for name in ["a.csv", ".DS_Store", "._a.csv", "~$b.xlsx", ".ipynb_checkpoints/a.csv"]:
        write("", name)
    assert inside(tmp_path) == ["a.csv"]


def test_a_home_folder_and_a_file_given_twice(write, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    file = write("", "runs/a.csv")
    assert files_of("~/runs") == [str(file)]
    with pytest.raises(InputError, match="given twice"):
        files_of([file, "~/runs/a.csv"])


def test_a_folder_without_tables(write, tmp_path):
    write("", "notes.md")
    with pytest.raises(InputError, match="no table and no log"):
        files_of(tmp_path)
