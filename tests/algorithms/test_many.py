import subprocess
import sys
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from ab_pymc import DataWarning, InputError, algorithms
from ab_pymc.algorithms import read_scores
from ab_pymc.algorithms.many import choose_test
from tests.reading.remedies import answers, refusal

NAMES = ["svm", "knn", "tree"]
KEYS = ["dataset", "run", "fold"]
WIDE = pd.DataFrame(product("abcdef", [1, 2], [1, 2, 3]), columns=KEYS)
WIDE[NAMES] = np.random.default_rng(0).normal([0.8, 0.79, 0.75], 0.03, (36, 3))
LONG = WIDE.melt(KEYS, var_name="model", value_name="accuracy")
ONE = WIDE[WIDE["dataset"] == "a"]
CUBE = WIDE[NAMES].to_numpy().reshape(6, 6, 3)
SEARCH = {
    "params": [{"C": 1}, {"C": np.float64(0.1), "kernel": "rbf"}, {"C": 1}],
    **{f"split{k}_test_score": CUBE[0, k] for k in range(6)},
    **{f"split{k}_train_score": CUBE[1, k] for k in range(6)},
}


def compare(scores, **settings):
    defaults = {"higher_is_better": True, "random_seed": 0, "progressbar": False}
    return algorithms.compare(scores, **defaults | settings)


class TestLayouts:
    @pytest.mark.parametrize(
        "table",
        [
            WIDE,
            WIDE.set_index(KEYS),
            WIDE.to_dict("list"),
            WIDE.assign(mean=WIDE[NAMES].mean(axis=1)),
            WIDE.drop(columns="run"),
            WIDE.assign(fold=WIDE["fold"] + 3 * WIDE["run"]),
            WIDE.assign(fold="Fold" + WIDE["fold"].astype(str)).rename(columns={"dataset": "Data"}),
            LONG,
            LONG.drop(columns="run"),
            LONG.assign(train_time=0.3).rename(columns={"run": "Seed", "model": "Classifier"}),
        ],
    )
    def test_each_layout_gives_the_same_scores_and_three_folds(self, table):
        scores = read_scores(table)
        assert np.array_equal(scores.values, CUBE)
        assert (scores.names, scores.folds) == (tuple(NAMES), (3,) * 6)

    def test_long_rows_pair_by_label_in_any_order(self):
        shuffled = compare(LONG.sample(frac=1, random_state=0), test="win-rate").pairwise()
        expected = compare(WIDE, test="win-rate").pairwise()
        assert shuffled.loc[NAMES, NAMES].to_numpy() == pytest.approx(expected.to_numpy())

    def test_a_column_for_each_fold(self):
        table = pd.DataFrame(CUBE[0].T, columns=[f"fold{k}" for k in range(6)]).assign(model=NAMES)
        assert np.array_equal(read_scores(table).values[0], CUBE[0])

    def test_unequal_numbers_of_folds(self):
        fewer = WIDE[(WIDE["dataset"] != "b") | (WIDE["fold"] < 3)]
        assert read_scores(fewer).folds == (3, 2, 3, 3, 3, 3)

    def test_cv_results(self):
        scores = read_scores(SEARCH)
        assert scores.names == ("C=1 #0", "C=0.1, kernel=rbf", "C=1 #2")
        assert np.array_equal(scores.values[0], CUBE[0])
        assert (scores.higher_is_better, scores.folds) == (True, None)

    def test_cv_results_with_retyped_headers(self):
        retyped = {name.replace("_", " ").title(): column for name, column in SEARCH.items()}
        assert read_scores(retyped).names == read_scores(SEARCH).names

    def test_a_row_of_averages_is_no_data_set(self):
        means = WIDE.groupby("dataset")[NAMES].mean()
        means.loc["Average"] = means.mean()
        scores = read_scores(means)
        assert scores.datasets == tuple("abcdef")
        assert "Left out 'Average'" in repr(scores)

    def test_two_spellings_of_one_name_warn(self):
        with pytest.warns(DataWarning, match="'A' and 'a' count as two datasets"):
            read_scores(WIDE.assign(dataset=["A", *WIDE["dataset"][1:]]))

    def test_one_round_of_a_halving_search(self):
        scores = read_scores(SEARCH | {"iter": [0, 0, 1], "n_resources": [20, 20, 60]})
        assert np.array_equal(scores.values[0], CUBE[0, :, :2])

    def test_naming_columns_and_choosing_algorithms(self):
        table = LONG.set_axis(list("vwxyz"), axis=1)
        roles = {"dataset_column": "v", "run_column": "w", "fold_column": "x"}
        scores = read_scores(table, **roles, algorithm_column="y", ignore="knn")
        assert (scores.names, scores.folds) == (("svm", "tree"), (3,) * 6)
        assert read_scores(WIDE, algorithms=["tree", "svm"]).names == ("tree", "svm")

    @pytest.mark.parametrize(
        ("table", "message"),
        [
            (pd.concat([LONG, LONG[:1]]), "2 rows for dataset a, run 1, fold 1, model svm"),
            (pd.concat([WIDE, WIDE]), "2 rows for dataset a"),
            (LONG.drop(columns=["run", "fold"])[1:], "cannot be paired"),
            (LONG.assign(f1_score=0.5), "any of 'accuracy' and 'f1_score'"),
            (LONG.assign(seed=LONG["run"]), "could each name the run"),
            (LONG.assign(fold=[np.nan, *LONG["fold"][1:]]), "Row 1 has nothing in column 'fold'"),
            (WIDE.assign(svm=["oops", *WIDE["svm"][1:]]), "'svm' at data set a, run 1, fold 1"),
            (WIDE.assign(svm=np.inf), "not a finite number"),
            (WIDE.drop(columns=["knn", "tree"]), "At least two algorithms"),
            (LONG[LONG["model"] == "svm"].drop(columns="model"), "name is that of a measure"),
            (SEARCH | {"split0_test_f1": [1, 1, 1]}, "'score' and 'f1'"),
            (WIDE[:0], "empty"),
            ("scores.csv", "no such file"),
        ],
    )
    def test_unclear_tables_are_refused(self, table, message):
        with pytest.raises(InputError, match=message):
            compare(table)


class TestChoice:
    def test_the_shape_picks_the_test(self):
        means = WIDE.groupby("dataset")[NAMES].mean()
        crowd = WIDE.assign(**{f"copy{k}": WIDE["svm"] for k in range(30)})
        picked = [choose_test(read_scores(table), "auto")[0] for table in (ONE, means, WIDE, crowd)]
        assert picked == ["correlated-t", "signed-rank", "hierarchical", "signed-rank"]

    @pytest.mark.parametrize(
        "table",
        [
            SEARCH,
            ONE[NAMES].to_numpy(),
            WIDE.drop(columns=["run", "fold"]),
            WIDE.drop(columns="fold"),
            WIDE[NAMES].assign(fold=range(36)),
            ONE[NAMES].assign(split=range(6)),
        ],
    )
    def test_an_unknown_number_of_folds_is_asked_for(self, table):
        with pytest.raises(InputError, match="folds="):
            compare(table)

    def test_runs_cannot_be_declared_folds(self):
        with pytest.raises(InputError, match="Repeated runs are not more folds"):
            compare(ONE, folds=6)

    def test_rows_without_labels_are_what_the_arguments_imply(self):
        assert "on 1 data set" in compare(CUBE[0], folds=3).data
        assert "on 6 data sets" in compare(CUBE[0], test="sign").data

    @pytest.mark.parametrize(
        ("table", "settings", "message"),
        [
            (ONE, {"test": "hierarchical"}, "only one data set"),
            (WIDE, {"test": "correlated-t"}, "there are 6"),
            (WIDE, {"test": "win-rate", "rope": 0.01}, "no rope"),
            (WIDE[::6], {"test": "hierarchical"}, "single score"),
        ],
    )
    def test_a_test_that_does_not_fit_is_refused(self, table, settings, message):
        with pytest.raises(InputError, match=message):
            compare(table, **settings)

    def test_direction(self):
        assert compare(LONG, test="sign", higher_is_better=None).higher_is_better
        with pytest.raises(InputError, match="as losses, 'tree' leads"):
            compare(WIDE, test="sign", higher_is_better=None)
        with pytest.warns(DataWarning, match="ranked the other way"):
            compare(LONG, test="sign", higher_is_better=False)


class TestAnswers:
    @pytest.mark.parametrize("test", [algorithms.sign, algorithms.signed_rank])
    def test_the_matrix_holds_the_two_algorithm_tests(self, test):
        result = compare(WIDE, test=test.__name__.replace("_", "-"), rope=0.01)
        means = CUBE.mean(axis=1)
        pair = test(means[:, 2], means[:, 0], rope=0.01, higher_is_better=True, random_seed=0)
        beats = result.pairwise()
        assert beats.loc["tree", "svm"] == pytest.approx(pair.first)
        assert result.pair("tree", "svm").second == pytest.approx(pair.second)
        assert (beats + beats.T + result.equivalence()).to_numpy() == pytest.approx(1)

    def test_wins_come_from_each_data_sets_correlated_t(self):
        each = [algorithms.correlated_t(x[:, 1], x[:, 0], folds=3).first for x in CUBE]
        found = compare(WIDE, test="poisson-binomial").pairwise().loc["svm", "knn"]
        assert found == pytest.approx(algorithms.poisson_binomial(each).first)

    def test_best_mean_rank_of_two_is_a_beta_tail(self):
        scores = {
            "dataset": list("abcdef"),
            "x": [9, 9, 9, 1, 5, 0.1 + 0.2],
            "y": [8, 8, 8, 70, 5, 0.3],
        }
        with pytest.warns(DataWarning, match="overconfident"):
            plain = compare(scores, prior_strength=0)
        assert plain.prob_best["x"] == pytest.approx(7 / 8, abs=4 * plain.mcse["x"])
        result = compare(scores)  # three wins and a loss, under the uniform prior
        assert result.prob_best["x"] == pytest.approx(13 / 16, abs=4 * result.mcse["x"])
        assert result.summary().loc["x", "mean_rank"] == pytest.approx(8 / 6)

    def test_best_on_one_data_set_agrees_with_the_pair_and_twins_share(self):
        result = compare(ONE.drop(columns="tree"))
        exact = result.pairwise().loc["svm", "knn"]
        assert result.prob_best["svm"] == pytest.approx(exact, abs=4 * result.mcse["svm"])
        with pytest.warns(DataWarning, match="zero variance"):
            twins = compare(ONE.assign(tree=ONE["svm"])).prob_best
        assert twins["svm"] == twins["tree"] == pytest.approx(result.prob_best["svm"] / 2)

    def test_a_gap_touches_only_its_own_pairs(self):
        whole = compare(LONG, test="win-rate").pairwise()
        with pytest.warns(DataWarning, match=r"1 score missing \(tree on f\)"):
            gappy = compare(LONG[:-1], test="win-rate").pairwise()
        assert gappy.loc["svm", "knn"] == whole.loc["svm", "knn"]
        assert gappy.loc["svm", "tree"] != whole.loc["svm", "tree"]

    def test_a_leader_with_gaps_is_asked_about_and_each_answer_works(self):
        scores = {"fold": range(5), "a": [9, 9.5, np.nan, 9.2, np.nan], "b": [8, 9, 2, 9, 9.4]}
        scores["c"] = [7, 8.5, 1, 8, 9]
        worst, available, ignored = answers(refusal(compare, scores))
        assert compare(scores, **worst).summary()["mean"]["a"] == pytest.approx(29.7 / 5)
        with pytest.warns(DataWarning):
            result = compare(scores, **available)
        assert result.prob_best.idxmax() == "a"
        assert "leader-with-gaps" in result.warnings
        assert compare(read_scores(scores, **ignored)).prob_best.idxmax() == "b"

    def test_a_data_set_in_other_units_is_a_warning(self):
        mixed = WIDE.assign(**WIDE[NAMES].mul(np.where(WIDE["dataset"] == "c", 1, 100), axis=0))
        with pytest.warns(DataWarning, match="data set c look like fractions"):
            assert list(compare(mixed, test="sign").warnings) == ["mixed-units"]

    def test_a_failed_candidate_is_left_out(self):
        with pytest.warns(DataWarning, match="Left out 'tree'"):
            assert list(compare(ONE.assign(tree=np.nan)).prob_best.index) == ["svm", "knn"]


def test_names_stay_text_in_html_and_plots():
    table = WIDE.rename(columns={"svm": "<b>$\\bad$", "knn": "_knn"})
    for result in [
        compare(table, test="sign"),
        compare(table, test="win-rate"),
        compare(table[:6]),
    ]:
        for shown in (result, result.pair("<b>$\\bad$", "_knn")):
            assert "&lt;b&gt;$" in shown._repr_html_()
            figure = shown.plot()
            figure.draw_without_rendering()
            plt.close(figure)
    with pytest.raises(InputError, match="no 'shrinkage' plot"):
        shown.plot("shrinkage")


def test_closed_forms_and_direct_draws_load_no_sampler():
    code = (
        "import sys; from ab_pymc import algorithms as a;"
        "a.compare([[1, 2], [4, 3], [5, 7]], test='signed-rank', higher_is_better=True);"
        "a.win_rate([0.5]);"
        "assert not {'pymc', 'nutpie', 'arviz_stats', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
