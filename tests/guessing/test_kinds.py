"""Each kind of table that can mislead a guesser, with its right reading."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ab_pymc as ab
from ab_pymc import DataWarning, InputError, algorithms, read_table
from ab_pymc.algorithms import read_scores
from ab_pymc.tables import limits

CASES = Path(__file__).parent / "cases"
FOLDS = "fold,svm,knn|1,.90,.85|2,.80,.82|3,.88,.80|4,.85,.84|5,.87,.79"
BITS = "|".join(f"q{at},{int(at % 3 > 0)},{at % 2}" for at in range(12))
QUIET = {"random_seed": 0, "progressbar": False, "draws": 50}


@pytest.fixture
def table(tmp_path):
    """The path of a stored case, or of a text in which a bar ends a line."""

    def path(text, name="table.csv"):
        if "|" not in text:
            return CASES / f"{text}.csv"
        (tmp_path / name).write_text(text.replace("|", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return path


def heard(call, *arguments, **options):
    """What the call returns, and its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        return call(*arguments, **options), " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("text", "names", "rows", "warning"),
    [
        ("total_row", "a b", 20, ""),
        ("last_answer_total", "a b", 3, ""),
        ("prompt_length", "a_correct b_correct", 12, "'prompt_length' was ignored"),
        ("setting_columns", "Size Radius greedy annealing", 12, "as of a setting"),
        ("sorted_tokens", "reasoner b c", 12, "another scale"),
        ("first_column_edits", "a b c", 4, ""),
        ("long_yes_no", "big small", 12, "from 'correct', but 'seconds'"),
        ("long_tokens", "a b", 2, ""),
        (f"id,a,b|{BITS}|Accuracy (%),66.7,50", "a b", 12, ""),
        (f"id,a,b|Total,8,6|{BITS}", "a b", 12, ""),
        (f"id,a,b|{BITS}|Razem (n=12),8,6", "a b", 12, "was left out"),
        (f"id,a,b|{BITS}|q12,8,6", "a b", 12, "was left out"),
        (f"id,a,b|{BITS}|total,1,0", "a b", 13, "was kept"),
        ("id,a,b|q1,pass,fail|q2,pass,pass|q3,fail,fail|q4,pass,fail|Total,3,1", "a b", 4, ""),
        ("id,answer,a,b|q1,yes,0,1|q2,no,1,0|q3,no,0,0", "a b", 3, ""),
        ("id,a,b,c|q1,pass,0,1|q2,fail,1,0|q3,pass,0,0", "b c", 3, "'a' was ignored"),
        ("id,time,a,b|1,.9,.2,.1|2,.1,.1,.3|3,.4,.3,.3", "a b", 3, "'time' was ignored"),
        ("shots,a,b|1,4,5|1,3,3|1,5,4|5,4,4|5,2,5|5,4,3", "shots a b", 6, "as of a setting"),
        ("id,user,a,b|x,9,2,4|y,1,7,3|z,4,3,8", "user a b", 3, "named like an id"),
        ("id,a,b|sum_of_list,5,5|mean_of_list,1,2|max_element,5,5|abs,2,3|min,3,4", "a b", 5, ""),
        ("id,a_time,b_time|1,.9,.2|2,.1,.1|3,.4,.3", "a_time b_time", 3, ""),
        ("id,model,solved,seconds|1,a,C,3|1,b,I,1|2,a,C,4|2,b,I,2", "a b", 2, "'solved'"),
        ("id,model,loss,length|1,a,1,30|1,b,0,30|2,a,0,50|2,b,0,50", "a b", 2, ""),
        ("id,model,value|1,1,0.5|2,1,0.3|1,2,0.1|2,2,0.9", "1 2", 2, ""),
    ],
)
def test_tables_of_examples(table, text, names, rows, warning):
    read, said = heard(read_table, table(text))
    assert (read.names, len(read.values)) == (tuple(names.split()), rows)
    assert warning in said if warning else not said


@pytest.mark.parametrize(
    ("text", "names", "sizes", "warning"),
    [
        ("folds_max_pooling", "max avg attention cls", [3], ""),
        ("folds_mean_accuracy", "svm knn", [5], ""),
        ("folds_std", "svm knn", [1, 1, 1], "a deviation"),
        ("metrics_as_algorithms", "MAE RMSE", [4], "different metrics"),
        ("folds_numeric_models", "0.1 10", [3], ""),
        ("folds_model_baseline", "model baseline", [3], ""),
        ("seed_per_row", "p q", [3, 3], ""),
        ("cv_results_two_datasets", "C=0.01 C=1", [5, 5], ""),
        (f"{FOLDS}|mean,.86,.82|std,.034,.023|min,.8,.79|max,.9,.85", "svm knn", [5], ""),
        (f"{FOLDS}|Schnitt,.86,.82|Abweichung,.04,.03", "svm knn", [5], "was left out"),
        (f"{FOLDS}|mean,.86±.04,.82±.03", "svm knn", [5], "was left out"),
        (f"{FOLDS}|Wins,4,1", "svm knn", [6], "was kept"),
        (
            "dataset,fold,p,q|a,1,.9,.8|a,2,.7,.75|a,3,.8,.7|a,mean,.8,.75|b,1,.6,.5|b,2,.65,.7"
            "|b,3,.7,.66|b,mean,.65,.62|all,mean,.725,.685",
            "p q",
            [3, 3],
            "",
        ),
        ("fold,model,baseline|1,92,85|2,92,86|3,91,88|4,91,80", "model baseline", [4], ""),
        ("fold,run,walk,bike|1,80,70,75|2,70,60,65|3,90,80,85", "walk bike", [3], "'run' was"),
        ("data,p,p_pm,q|a,.05,.01,.07|b,.03,.01,.28|c,.02,.005,.03", "p p_pm q", [1] * 3, "'p_pm'"),
        ("fold,p,q,remark|1,.8,.7,slow|2,.7,.6,fine|3,.9,.8,fine", "p q", [3], ""),
    ],
)
def test_tables_of_folds(table, text, names, sizes, warning):
    read, said = heard(read_scores, table(text))
    assert (read.names, list(map(len, read.values))) == (tuple(names.split()), sizes)
    assert warning in said if warning else not said


def test_the_answers_without_the_summary_rows(table):
    losses = read_table(table("total_row"))
    pair = ab.compare(losses, True, method="direct", **QUIET).pair("a", "b")
    assert pair.first == pytest.approx(0.726, abs=5e-4)
    scores = read_scores(table("folds_mean_accuracy"))
    result = algorithms.compare(scores, higher_is_better=True, **QUIET)
    assert result.pairwise().loc["svm", "knn"] == pytest.approx(0.876, abs=5e-4)


@pytest.mark.parametrize(
    ("text", "message", "advice"),
    [
        ("folds_train_loss", "'train_loss' and 'kappa'.*--metric", {"metric": "kappa"}),
        ("models_is_a_count", "--algorithm-column framework", {"algorithm_column": "framework"}),
        (
            "fold,C,gain|1,.1,.9|1,.5,.8|2,.1,.85|2,.5,.82",
            "--algorithm-c",
            {"algorithm_column": "C"},
        ),
        ("halving_last_round", "all_cv_results_", None),
        ("mean_sd_cells", r"'p' at data set d1.*'71.2\(1.1\)'", None),
    ],
)
def test_refusals_name_the_cause_and_their_advice_works(table, text, message, advice):
    with pytest.raises(InputError, match=message):
        read_scores(table(text))
    if advice:
        scores, _ = heard(read_scores, table(text), **advice)
        assert len(scores.names) == 2
        assert not np.isnan(scores.values).any()


def test_what_the_user_names_wins(table):
    path = table("fold,max,time,a,b|1,.9,.5,.9,.1|2,.8,.4,.2,.8|3,.7,.6,.7,.3")
    assert read_scores(path, algorithms=["max", "time"]).names == ("max", "time")
    path = table("id,model,total,count|1,4,9,5|2,4,6,2|3,2,3,1")
    assert read_table(path, predictors=["model", "total", "count"]).values.shape == (3, 3)


@pytest.mark.parametrize("words", ["pass fail", "Correct Incorrect", "PASSED FAILED", "yes no"])
def test_outcomes_in_words(table, words):
    one, zero = words.split()
    read = read_table(table(f"id,a,b|q1,{one},{zero}|q2,{one},{one}|q3,{zero},{zero}"))
    assert read.values.tolist() == [[1, 0], [1, 1], [0, 0]]
    higher, said = heard(read.direction)
    assert (higher, "--higher-is-better" in said) == (one != "yes", one == "yes")


def test_a_name_that_could_go_either_way_is_a_question(table):
    read = read_table(table("err_at_20"))
    with pytest.warns(DataWarning, match="'ERR@20', which could go either way"):
        read.direction()
    assert "by assumption" in read._direction_note(None)
    assert read.direction(True)


def test_an_odd_column_does_not_silence_the_question_of_direction(table):
    frame = pd.read_csv(table("prompt_length")).assign(b_correct=[1, 0] * 6)
    assert heard(read_table, frame)[0].direction() is True
    read, _ = heard(read_table, frame.set_axis(["id", "size", "a", "b"], axis=1))
    with pytest.warns(DataWarning, match="are ones"):
        read.direction()


def test_a_column_rather_apart_is_questioned_only_where_it_leads():
    rng = np.random.default_rng(0)
    read = read_table(pd.DataFrame(rng.uniform(1, 1.2, (9, 3)) * [1, 1, 6], columns=list("abc")))
    assert read.direction(False) is False
    with pytest.warns(DataWarning, match="'c' was ranked first"):
        read.direction(True)


def test_only_a_direction_that_nobody_stated_gets_a_note(table):
    assert read_table(table("pass_fail"))._direction_note(None) is None
    assert read_scores(table("cv_results_two_datasets"))._direction_note(None) is None
    assert "from the name 'acc'" in read_scores(table("seed_per_row"))._direction_note(None)
    assert "by assumption" in ab.Table([[0, 1], [0, 0]])._direction_note(None)


def test_dropping_that_changes_the_leader_is_a_warning(table):
    read = read_table(table("leader_with_a_gap"), missing="drop-models")
    with pytest.warns(DataWarning, match="'leader' is ahead of 'b'"):
        ab.compare(read, True, groups=range(40), method="direct", **QUIET)
    assert read.direction(False) is False
    read = read_table(table("id,a,b|1,,0|2,,0|3,,0|4,0,1|5,1,1|6,1,1"), missing="drop-examples")
    with pytest.warns(DataWarning, match="'b' is ahead of 'a'"):
        read.direction(False)
    path = table("id,y,a,b,c|1,1,,0,0|2,0,0,1,0|3,1,1,1,0|4,1,1,0,1")
    with pytest.warns(DataWarning, match="'a' is ahead of 'c'"):
        read_table(path, missing="drop-models", truth="y", loss="zero-one").direction()


def search(metric, first, second):
    splits = zip(first, second, strict=True)
    scores = {f"split{at}_test_{metric}": pair for at, pair in enumerate(splits)}
    return {"params": [{"C": 1}, {"C": 2}], **scores}


@pytest.mark.parametrize(
    ("metric", "sign", "higher", "asks"),
    [("mse", 1, False, False), ("mse", -1, True, False), ("score", 1, True, True)],
)
def test_a_search_scored_by_a_loss(metric, sign, higher, asks):
    scores = read_scores(search(metric, [3.1 * sign, 3.3 * sign], [2.1 * sign, 2.5 * sign]))
    found, said = heard(scores.direction)
    assert (found, bool(said)) == (higher, asks)


def test_a_candidate_that_failed_on_some_folds_is_named_if_it_leads():
    scores = search("score", [0.9, 0.95, np.nan, 0.92], [0.8, 0.7, 0.9, 0.85])
    result, said = heard(algorithms.compare, scores, folds=4, **QUIET)
    assert "The leader, 'C=1', has no score in 1 of 4" in said
    assert "The leader, 'C=1'" in result.data
    _, said = heard(algorithms.compare, scores, folds=4, higher_is_better=False, **QUIET)
    assert "The leader" not in said


def test_each_models_file_may_close_with_its_mean(table):
    rows = "|".join(f"{at + 1},{at % 3 / 4}" for at in range(6))
    read = read_table([table(f"nr,gap|{rows}|mean,.25", f"{name}.csv") for name in "ab"])
    assert (read.names, len(read.values)) == (("a", "b"), 6)


def test_a_file_for_each_algorithm_or_for_each_data_set(table, tmp_path):
    scores = read_scores(CASES / "file_per_algorithm")
    assert (scores.names, scores.datasets) == (("p", "q"), ("d1", "d2", "d3"))
    assert (scores.values[0][:, 1].tolist(), scores.folds) == ([0.79, 0.82, 0.81], (3, 3, 3))
    paths = [table("fold,acc|1,.5|2,.6", "p.csv"), table("fold,acc|2,.8|1,.7", "q.csv")]
    assert read_scores(paths).values[0].tolist() == [[0.5, 0.7], [0.6, 0.8]]
    scores = read_scores([table(FOLDS, "iris.csv"), table(FOLDS, "wine.csv")])
    assert (scores.names, scores.datasets) == (("svm", "knn"), ("iris", "wine"))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_other_libraries_frames_keep_their_names(make):
    frame = make({"fold": [1, 2, 3], "svm": [0.1, 0.2, 0.4], "knn": [0.3, 0.1, 0.5]})
    result = algorithms.compare(frame, higher_is_better=False, **QUIET)
    assert list(result.prob_best.index) == ["svm", "knn"]


@pytest.mark.parametrize("read", [ab.compare, algorithms.compare])
@pytest.mark.parametrize("make", [np.array, pd.DataFrame, lambda cells: dict(enumerate(cells))])
def test_tables_in_memory_have_the_limits(monkeypatch, read, make):
    monkeypatch.setattr(limits, "MAX_CELLS", 20)
    with pytest.raises(InputError, match="25 cells, and the limit is 20"):
        read(make(np.eye(5)))
