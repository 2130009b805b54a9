"""Long and transposed tables, several files, predictions, groups and gaps."""

import numpy as np
import pytest

from ab_pymc import DataWarning, InputError, read_table

LONG = "example,model,loss\nx,a,0\ny,a,1\nz,a,2\nz,b,5\nx,b,3\ny,b,4\n"
VALUES = [[0, 3], [1, 4], [2, 5]]


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


ROWS = [line.split(",") for line in LONG.split()[1:]]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (LONG, {}),
        (LONG + "mean,,2.5\n", {}),
        (LONG.replace("example", "word"), {}),
        (LONG.replace("model", "who"), {"model_column": "who"}),
        (lines(",example,model,loss", [(at, *row) for at, row in enumerate(ROWS)]), {}),
        (lines("example,model,loss,run_id,latency", [(*row, row[1], 7) for row in ROWS]), {}),
        (lines("example,model,loss,output", [(*row, "no " + row[1]) for row in ROWS]), {}),
        (lines("example,model,loss,f1", [(*row, 0.5) for row in ROWS]), {"metric": "loss"}),
        (
            lines("id,model,value,metric", [(*row, kind) for row in ROWS for kind in ("u", "v")]),
            {"metric": "v"},
        ),
        (LONG + "w,c,9\n", {"ignore": "c"}),
        (LONG + "w,c,9\n", {"predictors": ["a", "b"]}),
        ("model,x,y,z\na,0,1,2\nb,3,4,5\n", {"layout": "transposed"}),
        (",x,y,z,mean\na,0,1,2,1\nb,3,4,5,4\n", {"layout": "transposed"}),
        ("id,a,b,average\nx,0,3,1.5\ny,1,4,2.5\nz,2,5,3.5\n", {}),
    ],
)
def test_layouts_agree(write, text, options):
    table = read_table(write(text), **options)
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)
    assert table.ids.tolist() == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model,loss\na,0\na,1\nb,1\nb,1\n", "never paired by position"),
        (LONG + "x,a,1\n", "'a' has more than one result for example 'x'.*\n.*repeats='mean'"),
        (LONG + ",a,1\n", "Row 7, column 'example' is missing"),
        (LONG.replace("y,b,4", "y,b,oops"), r"\(id y\), column 'b' holds 'oops'"),
        (LONG.replace("loss", "prediction"), "truth="),
        (LONG.replace("model", "who"), "model_column="),
        (lines("example,model,acc,f1", [(*row, 0.5) for row in ROWS]), "metric="),
        ("model,x,y,z\na,0,1,2\nb,3,4,5\n", "layout='transposed'"),
        (",q1,q2,q3\nsvm,0,1,1\ntree,1,1,0\n", "layout='transposed'"),
        ("id,Task/0,Task/1,Task/2\nsvm,0,1,1\ntree,1,1,0\n", "layout='transposed'"),
        ("Nummer,Modell,Wert\n1,a,0.5\n2,a,0.1\n1,b,0.5\n2,b,0.2\n", "model_column="),
        (",1,2,3\nsvm,0,1,1\ntree,1,1,0\n", "layout='transposed'"),
        ("id,label,a,b\n1,0,0,1\n2,1,1,1\n", "truth='label'"),
        ("params,split0_test_score,split1_test_score\nu,0.5,0.6\nv,0.4,0.3\n", "algorithms"),
    ],
)
def test_doubtful_layouts_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text))


def test_many_more_predictors_than_examples_is_questioned(write):
    path = write(lines("1" + ",1" * 11, [[0] * 12]))
    with pytest.raises(InputError, match="layout='transposed'"):
        read_table(path)
    assert read_table(path, layout="wide").values.shape == (2, 12)
    assert read_table(path, layout="transposed").values.shape == (12, 2)


def test_ids_that_start_again_in_each_task(write):
    rows = [(task, at, model, at) for task in "uv" for at in (1, 2) for model in "ab"]
    table = read_table(write(lines("task,id,model,loss", rows)), groups="task")
    assert table.ids.tolist() == ["u / 1", "u / 2", "v / 1", "v / 2"]
    assert table.groups.tolist() == ["u", "u", "v", "v"]


def test_repeats_are_not_new_examples(write):
    rows = [(at, epoch, model, at * epoch) for at in (1, 2) for epoch in (1, 2) for model in "ab"]
    path = write(lines("id,epoch,model,loss", rows))
    with pytest.raises(InputError, match="repeats="):
        read_table(path)
    assert read_table(path, repeats="mean").values.tolist() == [[1.5, 1.5], [3, 3]]
    path = write("id,a,b\n1,0,1\n1,1,1\n2,0,0\n")
    assert read_table(path).groups.tolist() == [1, 1, 2]
    assert read_table(path, groups="id").groups.tolist() == [1, 1, 2]
    assert read_table(path, repeats="mean").values.tolist() == [[0.5, 1], [0, 0]]


def test_folds_are_not_examples(write):
    rows = [(fold, model, 0.5) for fold in (0, 1) for model in "ab"]
    path = write(lines("fold,model,loss", rows))
    files = [write("fold,loss\n1,0.5\n2,0.4\n", f"{model}.csv") for model in "ab"]
    for source in (path, files, write("fold,a,b\n1,0.5,0.3\n2,0.4,0.2\n", "wide.csv")):
        with pytest.raises(InputError, match="ab-pymc algorithms"):
            read_table(source)
    with pytest.warns(DataWarning, match="too sure"):
        read_table(path, id_column="fold")


def test_an_example_has_one_group(write):
    text = lines("example,model,loss,site", [(*row, row[1]) for row in ROWS])
    with pytest.raises(InputError, match="more than one group"):
        read_table(write(text), groups="site")


def test_gaps_are_refused_or_dropped_and_counted(write):
    path = write("id,g,a,b,c\n1,u,0,1,\n2,u,1,1,0\n3,v,0,0,NA\n4,v,1,0,1\n")
    with pytest.raises(InputError, match=r"(?s)'c' \(2\).*loses 2 examples.*loses 1 model"):
        read_table(path)
    table = read_table(path, missing="drop-examples", groups="g")
    assert (table.ids.tolist(), table.groups.tolist()) == ([2, 4], ["u", "v"])
    assert "Dropped 2 of 4 examples" in " ".join(table.notes)
    with pytest.warns(DataWarning, match="Dropped 1 of 3 models for lack of results: 'c'."):
        table = read_table(path, missing="drop-models")
    assert table.names == ("a", "b")
    with pytest.raises(InputError, match="leaves 1 model"):
        read_table(path, missing="drop-models", ignore="A")


def test_dropping_gaps_does_not_hide_a_faulty_cell(write):
    with pytest.raises(InputError, match="Row 3, column 'a' holds 'x'"):
        read_table(write("a,b\n0,\n1,1\nx,0\n0,0\n"), missing="drop-examples")


def test_columns_of_several_metrics(write):
    path = write("id,a_acc,a_loss,b_acc,b_loss\n1,1,0.1,0,0.9\n2,1,0.2,1,0.3\n")
    with pytest.raises(InputError, match="different measures, acc and loss"):
        read_table(path)
    table = read_table(path, metric="acc")
    assert table.names == ("a_acc", "b_acc")
    assert table.direction() is True


@pytest.mark.parametrize(
    "files",
    [
        {"a.csv": "id,loss\n1,0\n2,1\n3,2\n", "b.csv": "id,loss\n3,5\n1,3\n2,4\n"},
        {"a/out.csv": "id,loss\n1,0\n2,1\n3,2\n", "b/out.csv": "id,loss\n3,5\n1,3\n2,4\n"},
        {"u.csv": "id,a\n1,0\n2,1\n3,2\n", "v.csv": "id,b\n3,5\n1,3\n2,4\nmean,4\n"},
        {
            "a.csv": ",id,loss,seconds\n0,1,0,9.5\n1,2,1,9.5\n2,3,2,9.5\n",
            "b.jsonl": [{"id": str(at), "loss": at + 2, "seconds": 1.5} for at in (3, 1, 2)],
        },
        {
            "u.csv": "id,model,loss\n1,a,0\n2,a,1\n3,a,2\n",
            "v.csv": "id,model,loss\n3,b,5\n1,b,3\n2,b,4\n",
        },
    ],
)
def test_files_are_joined_by_id(write, files):
    table = read_table([write(content, name) for name, content in files.items()])
    assert (table.names, table.values.tolist()) == (("a", "b"), VALUES)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("loss\n1\n0\n", "b.csv: .*never joined by position"),
        (",loss\n0,1\n1,0\n", "never joined by position"),
        ("id,loss\n1,0\n1,1\n2,0\n", "'b' has more than one result for example '1'"),
        ("id,loss\nx,0\ny,1\n", "no example in common"),
        ("id,loss\n1,0\n3,1\n", r"missing from 'a' \(1\) and 'b' \(1\)"),
        ("id,accuracy\n1,0\n2,1\n", "different metrics"),
    ],
)
def test_files_that_cannot_be_joined(write, second, message):
    with pytest.raises(InputError, match=message):
        read_table([write("id,loss\n1,0\n2,1\n", "a.csv"), write(second, "b.csv")])


def test_a_folder_stands_for_its_files_and_none_comes_twice(write, tmp_path):
    first = write("id,correct\n1,0\n2,1\n", "a.csv")
    write("id,correct\n2,0\n1,1\n", "b.csv")
    table = read_table(tmp_path)
    assert (table.values.tolist(), table.metric) == ([[0, 1], [1, 0]], "correct")
    with pytest.raises(InputError, match="given twice"):
        read_table([first, tmp_path])


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("brier", [[0.04, 0.25], [0.16, 0.01]]),
        ("squared", [[0.04, 0.25], [0.16, 0.01]]),
        ("absolute", [[0.2, 0.5], [0.4, 0.1]]),
        ("log", -np.log([[0.8, 0.5], [0.6, 0.9]])),
    ],
)
def test_predictions_are_scored(write, loss, expected):
    table = read_table(write("id,y,a,b\n7,1,0.8,0.5\n9,0,0.4,0.1\n"), truth="y", loss=loss)
    np.testing.assert_allclose(table.values, expected)
    assert (table.higher_is_better, table.ids.tolist()) == (False, [7, 9])


@pytest.mark.parametrize(
    "files",
    [
        {"t.csv": "id,text,label,a,b\n1,hi,x,x,2\n2,ho,2,2,2\n"},
        {"t.csv": "id,model,label,pred\n1,a,u,u\n2,a,v,v\n2,b,v,v\n1,b,u,v\n"},
        {"a.csv": "id,label,pred\n1,u,u\n2,v,v\n", "b.csv": "id,label,pred\n2,v,v\n1,u,v\n"},
        {
            "y.csv": "id,label\n1,u\n2,v\n",
            "a.csv": "id,pred\n1,u\n2,v\n",
            "b.csv": "id,pred\n2,v\n1,v\n",
        },
    ],
)
def test_predicted_labels_in_every_layout(write, files):
    table = read_table([write(text, name) for name, text in files.items()], truth="label")
    assert (table.names, table.values.tolist()) == (("a", "b"), [[0, 1], [0, 0]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y,a,b\n1,1,0\n0,0,0\n", {"truth": "y"}, "loss="),
        ("y,a,b\n1,1,0\n0,0,0\n", {"loss": "log"}, "truth="),
        ("y,a,b\n1,1,0\n0,0,0\n", {"truth": "z"}, "no column 'z'"),
        ("y,a,b\n1,1,0\n,0,0\n", {"truth": "y", "loss": "log"}, "Row 2, column 'y' is missing"),
        ("y,a,b\n1,1,0\n0,x,0\n", {"truth": "y", "loss": "log"}, "Row 2, column 'a' holds 'x'"),
        ("y,a,b\n1,1,0\n2,0,0\n3,0,0\n", {"truth": "y", "loss": "log"}, "two classes"),
        ("y,a,b\n1,0.9,0\n0,0.2,0\n", {"truth": "y", "loss": "zero-one"}, "compares labels"),
    ],
)
def test_predictions_that_cannot_be_scored(write, text, options, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text), **options)


def test_probabilities_of_named_classes_say_which(write):
    table = read_table(write("y,a,b\nno,0.25,0.5\nyes,1,0.5\n"), truth="y", loss="brier")
    assert table.values.tolist() == [[0.0625, 0.25], [0, 0.25]]
    assert "probability that it is 'yes'" in " ".join(table.notes)


@pytest.mark.real_data
def test_real_tables(real_data):
    shapes = {"cruxeval_output": (800, 37), "tool_use": (20, 9), "wmt20_ende": (1418, 10)}
    for name, shape in shapes.items():
        assert read_table(real_data / "tables" / f"{name}.csv").values.shape == shape
    wide = read_table(real_data / "tables" / "humaneval_plus.csv").to_frame()
    long = read_table(real_data / "tool-output" / "humaneval_plus_long.jsonl").to_frame()
    assert wide.shape == long.shape == (164, 49)
    assert wide.equals(long.loc[wide.index, wide.columns])


def test_a_column_has_one_role(write):
    files = [write("id,loss\n1,0\n2,1\n", name) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="no other role"):
        read_table(files, metric="loss", groups="loss")


@pytest.mark.parametrize("label", ["", "Gjennomsnitt"])
def test_a_closing_mean_under_any_label(write, label):
    table = read_table(write(f"id,a,b\n1,0,1\n2,1,1\n3,0,0\n{label},0.33,0.67\n"))
    assert table.values.tolist() == [[0, 1], [1, 1], [0, 0]]


def test_a_transposed_table_of_labels_alone_is_empty(write):
    with pytest.raises(InputError, match="empty"):
        read_table(write("model,kind\na,u\nb,v\n"), layout="transposed")
