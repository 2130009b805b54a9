"""Each kind of table that can mislead: it is read rightly, or refused with a remedy that works."""

import shlex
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
from tests.reading.remedies import answers, offered, refusal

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


def after(read, path, remedy):
    """What is read at once, or after a refusal that offers this remedy."""
    if remedy is None:
        return read(path)
    message = refusal(read, path)
    ways = [{k: v for k, v in x.items() if k != "higher_is_better"} for x in answers(message)]
    assert remedy in ways, message
    return read(path, **remedy)


@pytest.mark.parametrize(
    ("text", "remedy", "names", "rows"),
    [
        ("total_row", None, "a b", 20),
        ("last_answer_total", None, "a b", 3),
        ("first_column_edits", None, "a b c", 4),
        ("long_tokens", None, "a b", 2),
        ("prompt_length", {"ignore": ["prompt_length"]}, "a_correct b_correct", 12),
        ("setting_columns", {"ignore": ["Size", "Radius"]}, "greedy annealing", 12),
        ("long_yes_no", {"metric": "correct"}, "big small", 12),
        (
            "model_called_time",
            {"predictors": ["resnet", "se_resnet", "time"]},
            "resnet se_resnet time",
            40,
        ),
        ("model_and_measure_columns", {"metric": "chrf"}, "a_chrf b_chrf", 30),
        ("truth_beside_forecasts", {"truth": "Real price", "loss": "squared"}, "lear dnn", 48),
        ("percent_beside_fractions", {"predictors": ["a", "b"]}, "a b", 25),
        ("counted_rows", {"counts": "count"}, "a b", 397),
        (f"id,a,b|{BITS}|Accuracy (%),66.7,50", None, "a b", 12),
        (f"id,a,b|Total,8,6|{BITS}", None, "a b", 12),
        (f"id,a,b|{BITS}|Razem (n=12),8,6", None, "a b", 12),
        (f"id,a,b|{BITS}|q12,8,6", None, "a b", 12),
        (f"id,a,b|{BITS}|total,1,0", {"ignore": ["total"]}, "a b", 12),
        (f"id,a,b|{BITS}|total,1,0", {"id_column": "id"}, "a b", 13),
        ("id,a,b|q1,pass,fail|q2,pass,pass|q3,fail,fail|q4,pass,fail|Total,3,1", None, "a b", 4),
        ("id,answer,a,b|q1,yes,0,1|q2,no,1,0|q3,no,0,0", {"ignore": ["answer"]}, "a b", 3),
        ("id,a,b,c|q1,pass,0,1|q2,fail,1,0|q3,pass,0,0", {"ignore": ["a"]}, "b c", 3),
        ("shots,a,b|1,4,5|1,3,3|1,5,4|5,4,4|5,2,5|5,4,3", {"ignore": ["shots"]}, "a b", 6),
        ("a,b,times|1,1,30|0,1,4|1,0,12", {"counts": "times"}, "a b", 46),
        ("id,a,b,run|x,0,1,1|y,1,0,1|z,0,0,1", {"predictors": ["a", "b", "run"]}, "a b run", 3),
        ("id,a,trial|x,2,3|y,5,2|z,4,3|w,1,2|v,3,3", {"predictors": ["a", "trial"]}, "a trial", 5),
        (
            "id,bleu_a,bleu_b,ter_a,ter_b|x,.8,.7,.3,.2|y,.9,.8,.2,.3",
            {"metric": "ter"},
            "ter_a ter_b",
            2,
        ),
        ("topic,id,a,b|u,1,0,1|u,2,1,1|v,1,0,0|v,2,1,0", {"id_column": ["topic", "id"]}, "a b", 4),
        ("id,user,a,b|x,9,2,4|y,1,7,3|z,4,3,8", None, "user a b", 3),
        ("id,a,b|sum_of_list,5,5|mean_of_list,1,2|max_element,5,5|abs,2,3|min,3,4", None, "a b", 5),
        ("id,a_time,b_time|1,.9,.2|2,.1,.1|3,.4,.3", None, "a_time b_time", 3),
        ("id,model,loss,length|1,a,1,30|1,b,0,30|2,a,0,50|2,b,0,50", None, "a b", 2),
        ("id,model,loss,size|1,a,.1,7|1,b,.3,70|2,a,.2,7|2,b,.4,70", None, "a b", 2),
        ("id,model,ok,wait|1,a,1,7|1,b,0,3|2,a,1,5|2,b,0,4", {"metric": "ok"}, "a b", 2),
        ("id,model,value|1,1,0.5|2,1,0.3|1,2,0.1|2,2,0.9", None, "1 2", 2),
        ("nr,model,gain|7,a,0.5|9,a,0.3|7,b,0.1|9,b,0.9", None, "a b", 2),
        ("id,who,gain|7,a,0.5|9,a,0.3|7,b,0.1|9,b,0.9", {"model_column": "who"}, "a b", 2),
        ("id,run_name,score|1,a,.5|2,a,.3|1,b,.1|2,b,.9", {"model_column": "run_name"}, "a b", 2),
        (
            "rank,model,x,y|1,p,.9,.8|2,q,.7,.8|3,r,.6,.5|4,s,.2,.1",
            {"layout": "transposed"},
            "p q r s",
            2,
        ),
        (",q1,q2,q3|svm,0,1,1|tree,1,1,0", {"layout": "transposed"}, "svm tree", 3),
        ("id,p_7b,p_13b,q_7b,q_13b|x,1,0,1,1|y,0,0,1,0", None, "p_7b p_13b q_7b q_13b", 2),
        (
            "id,p_comet,p_ter,q_comet,q_ter|x,.8,.3,.7,.2|y,.9,.2,.8,.3",
            {"metric": "ter"},
            "p_ter q_ter",
            2,
        ),
        (
            "id,model,gold,pred|1,a,u,u|2,a,v,v|1,b,u,v|2,b,v,v",
            {"truth": "gold", "metric": "pred", "loss": "zero-one"},
            "a b",
            2,
        ),
        (
            "id,model,label,pred|1,a,0,0|2,a,1,1|1,b,0,1|2,b,1,1",
            {"truth": "label", "metric": "pred", "loss": "zero-one"},
            "a b",
            2,
        ),
    ],
)
def test_tables_of_examples(table, text, remedy, names, rows):
    read = after(read_table, table(text), remedy)
    assert (read.names, len(read.values)) == (tuple(names.split()), rows)


@pytest.mark.parametrize(
    ("text", "remedy", "names", "sizes"),
    [
        ("folds_max_pooling", None, "max avg attention cls", [3]),
        ("folds_mean_accuracy", None, "svm knn", [5]),
        ("folds_numeric_models", None, "0.1 10", [3]),
        ("folds_model_baseline", None, "model baseline", [3]),
        ("cv_results_two_datasets", None, "C=0.01 C=1", [5, 5]),
        ("folds_std", {"ignore": ["svm_std", "knn_std"]}, "svm knn", [1, 1, 1]),
        ("seed_per_row", {"metric": "acc"}, "p q", [3, 3]),
        ("folds_train_loss", {"metric": "kappa"}, "a b", [2]),
        ("models_is_a_count", {"algorithm_column": "framework"}, "p q", [3, 3]),
        ("fold,C,gain|1,.1,.9|1,.5,.8|2,.1,.85|2,.5,.82", {"algorithm_column": "C"}, ".1 .5", [2]),
        ("name,fold1,fold2|p,.9,.8|q,.7,.6", {"algorithm_column": "name"}, "p q", [2]),
        ("model,fold1,fold2|0.1,.9,.8|10,.7,.6", {"algorithm_column": "model"}, "0.1 10", [2]),
        (f"{FOLDS}|mean,.86,.82|std,.034,.023|min,.8,.79|max,.9,.85", None, "svm knn", [5]),
        (f"{FOLDS}|Schnitt,.86,.82|Abweichung,.04,.03", None, "svm knn", [5]),
        (f"{FOLDS}|mean,.86±.04,.82±.03", {"ignore": ["mean"]}, "svm knn", [5]),
        (f"{FOLDS}|Wins,4,1", {"ignore": ["Wins"]}, "svm knn", [5]),
        (
            "dataset,fold,p,q|a,1,.9,.8|a,2,.7,.75|a,3,.8,.7|a,mean,.8,.75|b,1,.6,.5|b,2,.65,.7"
            "|b,3,.7,.66|b,mean,.65,.62|all,mean,.725,.685",
            None,
            "p q",
            [3, 3],
        ),
        ("fold,model,baseline|1,92,85|2,92,86|3,91,88|4,91,80", None, "model baseline", [4]),
        (
            "fold,run,walk,bike|1,80,70,75|2,70,60,65|3,93,80,85",
            {"algorithms": ["run", "walk", "bike"]},
            "run walk bike",
            [3],
        ),
        ("fold,p,q,remark|1,.8,.7,slow|2,.7,.6,fine|3,.9,.8,fine", None, "p q", [3]),
        ("fold,p,q,r|1,.8,.7,2e26|2,.7,.6,3e25|3,.9,.8,1e27", None, "p q r", [3]),
    ],
)
def test_tables_of_folds(table, text, remedy, names, sizes):
    read = after(read_scores, table(text), remedy)
    assert (read.names, list(map(len, read.values))) == (tuple(names.split()), sizes)


def test_the_answers_without_the_summary_rows(table):
    losses = read_table(table("total_row"))
    pair = ab.compare(losses, True, method="direct", **QUIET).pair("a", "b")
    assert pair.first == pytest.approx(0.726, abs=5e-4)
    scores = read_scores(table("folds_mean_accuracy"))
    result = algorithms.compare(scores, higher_is_better=True, **QUIET)
    assert result.pairwise().loc["svm", "knn"] == pytest.approx(0.876, abs=5e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metrics_as_algorithms", "different measures, mae and rmse"),
        ("method,iris,wine|p,.9,.8|q,.7,.6", "transpose the table"),
        ("dataset,a,b|mean,1,2|total,3,5", "a summary?"),
        ("halving_last_round", "all_cv_results_"),
        ("mean_sd_cells", r"'p' at data set d1.*'71.2\(1.1\)'"),
    ],
)
def test_refusals_name_the_cause(table, text, message):
    with pytest.raises(InputError, match=message):
        read_scores(table(text))


def test_one_refusal_raises_every_question_and_its_remedies_can_be_pasted(table, run):
    rows = "|".join(
        f"q{at},{at % 7 * 11 + 30},{at % 3 // 2},{'' if at == 4 else at % 2}" for at in range(12)
    )
    path = table(f"id,prompt length,a,b|{rows}|Overall,1,1,1")
    refused = run("compare", path)
    questions = offered(refused.stderr)
    assert (refused.exit_code, len(questions)) == (2, 4)
    assert "=" not in "".join(remedy for each in questions for remedy in each)
    pasted = shlex.split(" ".join(remedies[0] for remedies in questions))
    answered = run("compare", path, *pasted, "--method", "direct", "--no-check")
    assert answered.exit_code == 0
    assert "2 predictors on 11 rows" in answered.stdout


def test_python_gets_its_own_spelling_and_learns_where_the_options_go(table):
    message = refusal(ab.compare, pd.read_csv(table("model_called_time")))
    assert "ignore=['time']" in message
    assert "higher_is_better=False" in message
    assert "ab.read_table(" in message
    assert "--" not in message
    assert "read_table" not in refusal(ab.compare, pd.read_csv(table("gate_regression")))


def test_algorithms_asks_for_the_direction_and_the_folds_at_once(table, run):
    said = run("algorithms", table("split,svm,knn,time|1,.9,.8,3|2,.7,.8,4|3,.8,.6,3")).stderr
    assert all(remedy in said for remedy in ("--ignore time", "--higher-is-better", "--folds 3"))


@pytest.mark.parametrize("derive", [np.subtract, np.add, np.maximum, lambda a, b: (a + b) / 2])
def test_a_column_worked_out_from_the_others_is_a_question(derive):
    a, b = np.random.default_rng(0).random((2, 30))
    assert after(
        read_table, pd.DataFrame({"a": a, "b": b, "c": derive(a, b)}), {"ignore": ["c"]}
    ).names == ("a", "b")


@pytest.mark.parametrize("cell", ["9/10", "**0.91**", "0.2 ms"])
def test_a_rival_whose_figures_are_dressed_up_is_no_label(table, cell):
    assert f"column 'c' holds {cell!r}" in refusal(
        read_table, table(f"id,a,b,c|x,.1,.2,{cell}|y,.3,.1,{cell}")
    )


def test_labels_that_recur_as_ids_do_are_a_question():
    frame = pd.DataFrame({"prompt": [*"pqrstuvw"] * 3, "a": [0, 1, 1, 0] * 6, "b": [1, 0, 0] * 8})
    assert len(set(after(read_table, frame, {"groups": "prompt"}).groups)) == 8
    assert after(read_table, frame, {"ignore": ["prompt"]}).groups is None
    assert read_table(frame.assign(prompt=[*"pq"] * 12)).groups is None
    assert read_table(frame.assign(id=range(24))).groups is None


def test_a_rival_with_outcomes_of_its_own_is_a_question(table):
    path = table("id,a,b,c|x,pass,fail,pass|y,fail,fail,timeout|z,pass,pass,timeout")
    assert after(read_table, path, {"ignore": ["c"]}).names == ("a", "b")


def test_subtotals_and_a_description_below_the_table():
    rows = pd.DataFrame(np.random.default_rng(0).random((40, 2)), columns=["a", "b"]).add_prefix(
        "q", axis=0
    )
    halves = {"STEM avg": rows[:20], "Arts avg": rows[20:]}
    parts = [x for name, half in halves.items() for x in (half, half.mean().to_frame(name).T)]
    for dressed in (
        pd.concat([rows, rows.describe()]),
        pd.concat([*parts, rows.mean().to_frame("Average").T]),
    ):
        np.testing.assert_array_equal(read_table(dressed).values, rows)


def test_what_the_user_names_wins(table):
    path = table("fold,max,time,a,b|1,.9,.5,.9,.1|2,.8,.4,.2,.8|3,.7,.6,.7,.3")
    assert read_scores(path, algorithms=["max", "time"]).names == ("max", "time")
    path = table("id,model,total,count|1,4,9,5|2,4,6,2|3,2,3,1")
    assert read_table(path, predictors="*").names == ("model", "total", "count")
    assert read_table(path, predictors=["model", "total", "count"]).values.shape == (3, 3)


@pytest.mark.parametrize("words", ["pass fail", "Correct Incorrect", "PASSED FAILED", "yes no"])
def test_outcomes_in_words(table, words):
    one, zero = words.split()
    read = read_table(table(f"id,a,b|q1,{one},{zero}|q2,{one},{one}|q3,{zero},{zero}"))
    assert read.values.tolist() == [[1, 0], [1, 1], [0, 0]]
    if one == "yes":
        assert "higher_is_better=True" in refusal(read.direction)
    else:
        assert read.direction() is True


@pytest.mark.parametrize("name", ["gate_regression", "unnamed_scores", "err_at_20"])
@pytest.mark.parametrize("read", [read_table, pd.read_csv, pl.read_csv])
def test_a_file_or_a_frame_that_does_not_state_its_direction_is_refused(table, name, read):
    assert "Is higher or lower better?" in refusal(ab.compare, read(table(name)))


def test_the_refusal_shows_who_would_lead_and_the_gate_then_holds(table, run):
    gate = "compare", table("gate_regression"), "--require", "new", "--margin", 0.01
    refused = run(*gate)
    assert refused.exit_code == 2
    assert "--higher-is-better  # as scores, 'old' leads with 0.4" in refused.stderr
    assert "--lower-is-better   # as losses, 'new' leads with 0.2" in refused.stderr
    assert run(*gate, "--higher-is-better", "--method", "direct").exit_code == 3


@pytest.mark.parametrize(
    ("name", "higher"),
    [("Accuracy", True), ("pass@1", True), ("log loss", False), ("rmse", False)]
    + [(name, None) for name in ("score", "value", "1-acc", "error_free", "train_loss", "-loss")],
)
def test_only_the_exact_name_of_a_measure_states_the_direction(table, name, higher):
    path = table(f"id,model,{name}|1,a,.1|1,b,.4|2,a,.3|2,b,.2")
    for read in (read_table(path), read_scores(path, dataset_column="id")):
        if higher is None:
            assert "Is higher or lower better?" in refusal(read.direction)
        else:
            assert read.direction() is higher
            with pytest.warns(DataWarning, match="ranked the other way"):
                assert read.direction(not higher) is not higher


def test_an_array_or_a_dict_holds_losses_unless_its_names_or_figures_suggest_scores():
    errors = np.array([[0, 1], [0, 0], [1, 0], [0, 0]] * 8)
    for losses in (errors, {"a": errors[:, 0], "b": errors[:, 1]}):
        assert not ab.compare(losses, method="direct", **QUIET).settings["higher_is_better"]
    assert "Most of the values are 1" in refusal(ab.compare, 1 - errors)
    assert "named like a score" in refusal(ab.compare, {"a_acc": errors[:, 0], "b": errors[:, 1]})
    assert "Is higher" in refusal(algorithms.compare, errors, folds=4)


def test_the_bundled_examples_carry_their_direction(tmp_path):
    frame, path = ab.examples.load("diabetes"), ab.examples.path("diabetes")
    (copy := tmp_path / "copy.csv").write_bytes(path.read_bytes())
    for source in (frame, frame[["ridge", "lasso"]].head(50), path, copy):
        assert read_table(source).direction() is False
    copy.write_text(path.read_text().replace("7.46", "7.47"))
    assert "Is higher" in refusal(read_table(copy).direction)
    assert "Is higher" in refusal(ab.compare, 1 - ab.examples.load("digits"))


def test_a_users_metric_states_its_direction_whatever_it_is_called():
    from sklearn.metrics import brier_score_loss

    def brier_score(truth, chances, sample_weight):
        return np.average((truth - chances) ** 2, weights=sample_weight)

    truth = np.arange(80) % 2
    chances = {"good": 0.1 + 0.8 * truth + np.arange(80) / 1000, "poor": np.arange(80) / 80}
    message = refusal(ab.compare_metric, chances, truth, brier_score)
    assert "higher_is_better=False  # as losses, 'good' leads" in message
    quick = QUIET | {"method": "direct", "draws": 5}
    assert ab.compare_metric(chances, truth, brier_score_loss, **quick).prob_best["good"] == 1


def test_a_column_rather_apart_is_asked_about_only_where_it_leads():
    rng = np.random.default_rng(0)
    read = read_table(pd.DataFrame(rng.uniform(1, 1.2, (9, 3)) * [1, 1, 6], columns=list("abc")))
    assert read.direction(False) is False
    assert "ignore=['c']" in refusal(read.direction, True)
    assert "Only if higher is better: Is 'c'" in refusal(read.direction)


def test_dropping_a_rival_is_a_warning_and_dropping_the_leader_is_refused(table, run):
    with pytest.warns(DataWarning, match="Dropped 1 of 3 models"):
        read = read_table(table("leader_with_a_gap"), missing="drop-models")
    assert list(read.warnings) == ["dropped-predictors"]
    assert "'leader' would be dropped for its gaps, but is ahead of 'b'" in refusal(
        read.direction, True
    )
    assert read.direction(False) is False
    path = table("id,y,a,b,c|1,1,,0,0|2,0,0,1,0|3,1,1,1,0|4,1,1,0,1")
    read, _ = heard(read_table, path, missing="drop-models", truth="y", loss="zero-one")
    assert "'a' would be dropped" in refusal(read.direction)
    gate = "--higher-is-better", "--missing", "drop-models", "--require", "new"
    assert run("compare", table("gate_baseline_gap"), *gate).exit_code == 2


def test_dropping_examples_warns_if_it_changes_the_order(table):
    path = table("id,a,b|1,,0|2,,0|3,,0|4,0,1|5,1,1|6,1,1")
    with pytest.warns(DataWarning, match="changed the order of"):
        assert list(read_table(path, missing="drop-examples").warnings) == ["dropped-examples"]


def test_counted_rows_are_the_rows_written_out(table):
    frame = pd.read_csv(table("counted_rows"))
    exact = ab.prob_beats(12, 45)
    for losses, counts in [
        (frame, "count"),
        (frame, frame["count"][::-1]),
        (frame[["a", "b"]].to_numpy(), [300, 12, 45, 40]),
        (read_table(table("counted_rows"), counts="count"), None),
    ]:
        result = ab.compare(losses, True, counts=counts, method="direct", **QUIET)
        assert len(result.table.values) == 397
        assert result.pair(*result.table.names).first == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize(
    "counts", [[1, 2.5], [3, -1], [2, None], [2, "x"], [1, 0], [1, 2, 3], [1e12, 1]]
)
def test_counts_are_whole_numbers_of_examples(counts):
    assert "count" in refusal(ab.compare, [[0, 1], [1, 0]], counts=counts).replace("rows", "count")


def test_repeated_ids_are_groups(table):
    result = ab.compare(read_table(table("repeated_ids")), True, method="direct", **QUIET)
    assert result.pair("a", "b").first == pytest.approx(0.890625)


@pytest.mark.parametrize("loss", ["brier", "log"])
def test_probabilities_say_which_class_they_are_of(table, loss):
    path, how = table("probability_of_first_class"), {"truth": "label", "loss": loss}
    assert "positive='fraud'  # 'good' leads" in refusal(read_table, path, **how)
    frame = pd.read_csv(path)
    chances, is_fraud = frame[["good", "poor"]], (frame["label"] == "fraud").to_numpy()[:, None]
    given = np.where(is_fraud, chances, 1 - chances)
    expected = (1 - given) ** 2 if loss == "brier" else -np.log(given)
    np.testing.assert_allclose(read_table(path, **how, positive="fraud").values, expected)
    assert "positive='fraud'" in refusal(ab.loss_table, chances, frame["label"], loss)
    found = ab.loss_table(chances, frame["label"], loss, positive="fraud")
    np.testing.assert_allclose(found.values, expected)
    # With 0 and 1 the class is 1, unless the probabilities plainly fall as it occurs.
    assert "positive=0" in refusal(ab.loss_table, chances, 1 - is_fraud[:, 0], loss)


def test_stray_quotes_swallow_no_row(table):
    assert len(read_table(CASES / "stray_quotes.tsv").values) == 20
    read = read_table(table('id,text,a,b|q1,"Hi,0,1|q2,x,1,1|q3,y,0,0'))
    assert read.values.tolist() == [[0, 1], [1, 1], [0, 0]]
    read = read_table(table('id,text,a,b|q1,"x, y, z|u, v",0,1|q2,w,1,1'))
    assert read.values.tolist() == [[0, 1], [1, 1]]


def workbook(tmp_path, rows, change=lambda sheet: None):
    import openpyxl

    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(tmp_path / "table.xlsx")
    return tmp_path / "table.xlsx"


def test_what_a_workbook_hides(tmp_path):
    rows = [["id", "a", "old", "b"], ["x", 1, 0, 0], ["y", 0, 0, 1], ["z", 0, 1, 1]]
    path = workbook(
        tmp_path, rows, lambda sheet: setattr(sheet.column_dimensions["C"], "hidden", True)
    )
    assert "The workbook hides" in refusal(read_table, path)
    assert after(read_table, path, {"ignore": ["old"]}).names == ("a", "b")
    assert "The workbook hides" in refusal(read_scores, path)
    path = workbook(tmp_path, rows, lambda sheet: setattr(sheet.row_dimensions[3], "hidden", True))
    with pytest.warns(DataWarning, match="hides 1 row"):
        assert len(read_table(path).values) == 3


def test_formulas_that_were_never_calculated(tmp_path):
    path = workbook(tmp_path, [["id", "a", "b", "c"], ["x", 1, 0, "=B2"], ["y", 0, 0, "=B3"]])
    assert "'c' is a formula with no stored value" in refusal(read_table, path)
    assert after(read_table, path, {"ignore": ["c"]}).names == ("a", "b")


def test_predicted_labels_under_a_layouts_header(table):
    path = table("id,task,y,trial,b|1,x,u,u,v|2,x,v,v,v|3,z,u,u,u")
    assert "Is 'trial' to be compared?" in refusal(lambda x: read_table(x, truth="y"), path)
    assert read_table(path, truth="y", predictors=["trial", "b"]).names == ("trial", "b")


def test_labels_keep_their_spelling(table):
    path = table("id,part,y,a,b|1,1.1,1.1,1.1,1.10|2,1.10,1.10,1.10,1.10|3,1.2,1.10,1.1,1.10")
    read = read_table(path, truth="y", loss="zero-one", groups="part")
    assert (read.values.tolist(), len(set(read.groups))) == ([[0, 1], [0, 0], [1, 0]], 3)
    assert read_table(table("id,model,loss|1,1.1,0|1,1.10,1|2,1.1,1|2,1.10,1")).names == (
        "1.1",
        "1.10",
    )
    scores = read_scores(table("dataset;p;q|1,1;0,5;0,7|1,10;0,25;0,5"))
    assert scores.datasets == ("1.1", "1.10")


def test_a_gap_in_a_list_of_labels_is_no_class():
    for predictions, truth in [
        ({"a": ["x", np.nan], "b": ["x", "y"]}, ["x", "y"]),
        ({"a": ["x", "y"], "b": ["x", "y"]}, ["x", np.nan]),
        ([["x", "x"], [np.nan, "y"]], ["x", "y"]),
    ]:
        assert "Row 2 of" in refusal(ab.loss_table, predictions, truth)
        assert "Row 2 of" in refusal(ab.compare_metric, predictions, truth, "accuracy")
    assert "Row 2 has no" in refusal(
        ab.compare, [[0, 1], [1, 0], [0, 0]], strata=["x", np.nan, "x"]
    )


def test_tuples_and_bytes_are_labels():
    losses, groups = {"a": [0, 1, 0], "b": [1, 0, 0]}, [("x", 1), ("x", 1), ("x", 2)]
    for given in (losses, np.column_stack(list(losses.values()))):
        result, _ = heard(ab.compare, given, groups=groups, method="direct", **QUIET)
        assert result.table.groups.tolist() == ["x / 1", "x / 1", "x / 2"]
    for truth in ([b"u", b"v"], np.array([b"u", b"v"]), pd.Series([b"u", b"v"])):
        found = ab.loss_table({"a": ["u", "u"], "b": [b"u", b"v"]}, truth)
        assert found.values.tolist() == [[0, 0], [1, 0]]


def test_an_array_cannot_follow_series_that_come_in_different_orders():
    a, b = pd.Series([0, 1, 1], list("xyz")), pd.Series([1, 0, 0], list("zyx"))
    assert "different orders" in refusal(ab.compare, {"a": a, "b": b}, groups=[1, 1, 2])
    assert "different orders" in refusal(ab.loss_table, {"a": a, "b": b}, [0, 1, 1])
    assert "different orders" in refusal(
        ab.compare_metric, {"a": a, "b": b}, a, "f1", groups=[1, 1, 2]
    )


def test_a_metric_of_predictions_in_a_long_table():
    wide = pd.DataFrame(
        {"label": list("uuvv") * 20, "a": list("uuvu") * 20, "b": list("uvvu") * 20}
    )
    long = wide.reset_index(names="id").melt(["id", "label"], var_name="model", value_name="pred")
    result = ab.compare_metric(long, "label", "accuracy", method="direct", **QUIET)
    assert result.summary()["observed"].to_dict() == pytest.approx({"a": 0.75, "b": 0.5})
    assert "frame.pivot" in refusal(ab.loss_table, long.drop(columns="label"), long["label"])


def search(metric, first, second):
    splits = zip(first, second, strict=True)
    scores = {f"split{at}_test_{metric}": pair for at, pair in enumerate(splits)}
    return {"params": [{"C": 1}, {"C": 2}], **scores}


@pytest.mark.parametrize("metric", ["score", "d2_absolute_error_score", "neg_log_loss", "cost"])
@pytest.mark.parametrize("sign", [1, -1])
def test_scikit_learn_maximises_every_scorer(metric, sign):
    assert read_scores(
        search(metric, [3.1 * sign, 3.3 * sign], [2.1 * sign, 2.5 * sign])
    ).direction()


def test_a_loss_that_was_not_negated_for_scikit_learn_is_a_question():
    assert read_scores(search("mse", [-3.1, -3.3], [-2.1, -2.5])).direction() is True
    assert "Is higher" in refusal(read_scores(search("mse", [3.1, 3.3], [2.1, 2.5])).direction)


def test_a_candidate_that_failed_on_some_folds_is_named_if_it_leads():
    scores = search("score", [0.9, 0.95, np.nan, 0.92], [0.8, 0.7, 0.9, 0.85])
    assert "What does a gap mean?" in refusal(algorithms.compare, scores, folds=4, **QUIET)
    result, said = heard(algorithms.compare, scores, folds=4, missing="available", **QUIET)
    assert "The leader, 'C=1', has no score in 1 of 4" in said
    assert "The leader, 'C=1'" in result.warnings["leader-with-gaps"]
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
