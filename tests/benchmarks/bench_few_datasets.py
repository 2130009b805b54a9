"""How often the 95% statements about algorithms hold, and how often a true lead is found."""

import sys
import warnings

import numpy as np
from scipy import stats

from ab_pymc import algorithms
from ab_pymc.algorithms.ranking import rank_across, rank_within
from ab_pymc.algorithms.result import answer_blocks
from ab_pymc.inference.sampling import Sampling

COUNTS = (2, 3, 5, 6, 9, 14, 20, 30)
rng = np.random.default_rng(0)


def row(title, cells):
    print(f"| {title} |", " | ".join(cells), "|", flush=True)


def percent(*shares):
    return " / ".join(f"{100 * np.mean(share):.0f}" for share in shares)


def two(test, count, lead, runs, **settings):
    gaps = rng.normal(-lead, 1, (runs, count))
    return [test(x, 0 * x, draws=1000, chains=1, random_seed=rng, **settings) for x in gaps]


def is_sure(result):
    return max(result.first, result.second) >= 0.95


def names_a_winner(result):
    return "better than" in answer_blocks(result)[-1].text


def pairs():
    print("False winners between equals / a lead of one deviation found, by data sets:", COUNTS)
    for title, test, says, settings in (
        ("signed-rank", algorithms.signed_rank, is_sure, {}),
        ("the same, `prior_strength=0`", algorithms.signed_rank, is_sure, {"prior_strength": 0}),
        ("sign, its probability", algorithms.sign, is_sure, {}),
        ("sign, its sentence", algorithms.sign, names_a_winner, {}),
    ):
        worlds = ([two(test, n, *x, **settings) for x in ((0, 1000), (1, 300))] for n in COUNTS)
        row(title, (percent(*(list(map(says, x)) for x in world)) for world in worlds))


def rankings(losses, count, strength, runs=400):
    scores, names = rng.normal(losses, 1, (runs, count, 1, len(losses))), range(len(losses))
    settings = (Sampling.of(1000, 1, rng, False) for _ in scores)
    found = (
        rank_across(x, range(count), names, False, strength, sampling)
        for x, sampling in zip(scores, settings, strict=True)
    )
    return np.array([x[["prob_best", "lower", "upper"]] for x in found]).T


def ranks():
    for strength, title in ((None, ""), (0, ", `prior_strength=0`")):
        for size in (2, 20):
            tied, lead = np.r_[0, 0, [1.5] * (size - 2)], np.r_[0, [2.0] * (size - 1)]
            sure, held = [], []
            for count in COUNTS:
                worlds = [(x, *rankings(x, count, strength)) for x in (tied, lead)]
                sure.append(percent(worlds[0][1].max(0) >= 0.95, worlds[1][1][0] >= 0.95))
                holds = []
                for losses, _, lower, upper in worlds:
                    true = 0.5 + stats.norm.cdf((losses[0] - losses) / np.sqrt(2)).sum()
                    holds.append((lower[0] <= true) & (true <= upper[0]))
                held.append(percent(*holds))
            row(f"Pr(best) of {size}{title}", sure)
            row(f"the best one's interval, of {size}{title}", held)


def one_data_set(runs=400):
    print("30 algorithms, 10 folds: the best one's interval holds rank 1; its mean width")
    for strength in (None, 0):
        for reach in (0.3, 30):
            losses, ends = np.linspace(0, reach, 30), []
            for _ in range(runs):  # folds with the correlation 1/10
                scores = rng.normal(rng.normal(losses, 0.1**0.5), 0.9**0.5, (10, 30))
                found = rank_within(
                    scores, 10, range(30), False, strength, Sampling.of(1000, 1, rng, False)
                )
                ends.append(found[["lower", "upper"]].iloc[0])
            lower, upper = np.transpose(ends)
            print(strength, reach, percent(lower == 1), np.mean(upper - lower + 1))


def hierarchical(runs=100):
    for count in (2, 5):
        found = []
        for _ in range(runs):
            gaps = rng.normal(rng.normal(0, 1.1**0.5, (count, 1)), 0.9**0.5, (count, 10))
            quick = {"draws": 400, "chains": 2, "random_seed": rng, "progressbar": False}
            result = algorithms.hierarchical(gaps, 0 * gaps, folds=10, **quick)
            found.append([is_sure(result), (size := result.difference()).lower < 0 < size.upper])
        print(
            f"hierarchical, {count} data sets: false winners / holds", percent(*np.transpose(found))
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # some are of the overconfidence that is being measured
    for part in sys.argv[1:] or ("pairs", "ranks", "one_data_set", "hierarchical"):
        globals()[part]()
