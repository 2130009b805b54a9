"""A fault in any one step, from the user's arguments to the printed numbers, fails the check."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ab_pymc import algorithms
from ab_pymc.algorithms import correlated, many, ranking, result, signs, wins
from ab_pymc.algorithms.comparison import AlgorithmComparison
from ab_pymc.algorithms.differences import Differences
from ab_pymc.algorithms.scores import FoldScores

CUBE = np.random.default_rng(0).normal([6.0, 5.6, 5.2], 1, (8, 10, 3))
A, B = CUBE[..., 0], CUBE[..., 1]
TABLE = pd.DataFrame(CUBE.reshape(80, 3), columns=list("abc"))
TABLE = TABLE.assign(dataset=np.arange(80) // 10, fold=np.arange(80) % 10)
SETTINGS = {"rope": 0.2, "higher_is_better": True}
QUIET = {"random_seed": 0, "progressbar": False}
RUNS = {
    "t": lambda: algorithms.correlated_t(A[0], B[0], folds=5, **SETTINGS),
    "sign": lambda: algorithms.sign(A[:, 0], B[:, 0], **SETTINGS, **QUIET),
    "rank": lambda: algorithms.signed_rank(A[:, 0], B[:, 0], **SETTINGS, **QUIET),
    "wins": lambda: algorithms.poisson_binomial([0.9, 0.8, 0.3]),
    "tables": lambda: algorithms.compare_tables(list(CUBE), **QUIET),
    "many": lambda: algorithms.compare(
        TABLE, test="poisson-binomial", higher_is_better=True, **QUIET
    ),
    "one": lambda: algorithms.compare(TABLE[:10], **SETTINGS, **QUIET),
}


def lost(**settings):
    return lambda differences: replace(differences, **settings)


def swapped(found):
    return replace(found, first=found.second, second=found.first)


def with_column(name, change):
    return lambda frame: frame.assign(**{name: change(frame[name].to_numpy())})


# The run, the step, and what goes wrong with what it returns.
FAULTS = [
    ("t", Differences, "of", lost(rope=0.0)),
    ("t", Differences, "of", lost(higher_is_better=False)),
    ("t", Differences, "of", lost(folds=(20,))),
    ("t", Differences, "of", lost(names=("second", "first"))),
    ("t", Differences, "by_winner", lambda regions: regions[..., ::-1]),
    ("t", correlated, "correlated_result", swapped),
    ("t", result, "size_of", lambda x: (replace(x[0], upper=x[0].upper + 0.5), x[1])),
    ("sign", Differences, "of", lost(rope=1.0)),
    ("sign", signs, "_masses", lambda masses: 2 * masses),
    ("rank", Differences, "of", lost(higher_is_better=False)),
    ("rank", signs, "_default_strength", lambda _: 0.0),
    ("rank", signs, "sign_result", swapped),
    ("rank", result, "size_of", lambda x: (replace(x[0], mean=-x[0].mean), x[1])),
    ("wins", wins, "win_result", lambda x: replace(x, second=x.first)),
    ("tables", wins.LossTables, "win_probabilities", lambda chances: 1 - chances),
    ("many", FoldScores, "differences", lost(folds=(2,) * 8)),
    ("many", many, "planned", lambda found: (*found[:3], False)),
    ("many", ranking, "_ranks", lambda ranks: 4 - ranks),
    ("many", ranking, "_frame", with_column("prob_best", np.flip)),
    ("many", ranking, "_frame", with_column("upper", lambda ends: ends - 0.2)),
    ("many", AlgorithmComparison, "pairwise", np.transpose),
    ("many", AlgorithmComparison, "summary", with_column("mean", np.flip)),
    ("one", ranking, "correlated_variance", lambda variance: variance / 2),
    ("one", ranking, "_possible_ranks", lambda ends: ends[:, [0, 0]]),
]


def passes(run):
    return RUNS[run]().check(random_seed=1, progressbar=False).passed


def marked(run, *rest):
    needs_mcmc = run in ("t", "sign", "rank", "one")
    name = "-".join([run, *rest[1:2]])
    return pytest.param(run, *rest, id=name, marks=[pytest.mark.slow] * needs_mcmc)


@pytest.mark.parametrize("run", [marked(run) for run in RUNS])
def test_without_a_fault_the_check_passes(run):
    assert passes(run)


@pytest.mark.parametrize(("run", "owner", "step", "fault"), [marked(*each) for each in FAULTS])
def test_a_fault_in_one_step_fails_the_check(monkeypatch, run, owner, step, fault):
    right = getattr(owner, step)
    monkeypatch.setattr(owner, step, lambda *given, **named: fault(right(*given, **named)))
    assert not passes(run)
