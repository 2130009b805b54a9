"""The targets with exact answers, against functions written from the textbook formulas."""

import json
import shlex
import sys

import numpy as np
import pytest
from scipy import special, stats

import ab_pymc as ab
from ab_pymc.cli.validate import TARGETS
from ab_pymc.validation.validate import ALL_TARGETS
from tests.tables import words


def pairwise(losses, ess_ratio=1.0, prior_strength=4.0, count_as=np.int64):
    errs = np.asarray(losses, dtype=float)
    only = ess_ratio * (errs.T @ (1 - errs)).astype(int).astype(count_as) + prior_strength / 4
    beats = special.betainc(only + 1e-300, only.T + 1e-300, 0.5)
    return np.where(np.eye(len(only)) + (only + only.T == 0), 0, beats)


def theorem(only_first_errs, only_second_errs, prior=(1, 1)):
    return stats.beta(only_first_errs + prior[0], only_second_errs + prior[1]).cdf(0.5)


def poisson_binomial(probabilities):
    size = len(probabilities) + 1  # by the characteristic function
    roots = np.exp(2j * np.pi * np.arange(size) / size)[:, None]
    wins = np.fft.fft((1 + probabilities * (roots - 1)).prod(axis=1)).real / size
    return wins @ stats.binom(len(wins), 0.5).cdf(np.arange(len(wins)))


def vote(weights, predictions, cost=None):
    size = 0 if cost is None else len(cost)
    tallies = [np.bincount(row, weights, size) for row in predictions]
    return [each.argmax() if cost is None else (each @ cost).argmin() for each in tallies]


def beta_binomial(prior, data):
    a, b, k, n = prior["alpha"], prior["beta"], data["successes"], data["trials"]
    evidence = stats.betabinom(n, a, b).logpmf(k)
    return {"alpha": a + k, "beta": b + n - k, "log_evidence": evidence}


def known_variance(prior, data, square=2):
    x, precision = data["x"], prior["sd"] ** -square
    after = precision + len(x) / prior["noise_sd"] ** 2
    mu = (precision * prior["mu"] + x.sum() / prior["noise_sd"] ** 2) / after
    return {"posterior": {"mu": mu, "sd": after**-0.5}}


def decision(probabilities, cost):
    return [np.argmin([row @ action for action in cost.T]) for row in probabilities]


RIGHT_AND_WRONG = [
    ("pairwise", pairwise, lambda losses: pairwise(losses).T),
    ("pairwise", lambda x: pairwise(x).round(3), lambda x: pairwise(x, count_as=np.uint16)),
    ("theorem-4.1", theorem, lambda first, second: theorem(int(first), int(second))),
    ("poisson-binomial", poisson_binomial, lambda p: poisson_binomial(p[:256])),
    ("vote", vote, lambda w, p, cost=None: vote(w, p, None if cost is None else cost.T)),
    ("vote", lambda w, p: vote(w, p), lambda w, p: vote(w, p.astype(np.uint8))),
    ("average", lambda w, p: np.average(p, 1, w), lambda w, p: p @ np.where(w > 1e-4, w, 0)),
    ("decision", decision, lambda p, cost: decision(p, cost[:, : len(cost)])),
    ("beta-binomial", beta_binomial, lambda p, d: beta_binomial(p, d) | {"log_evidence": 0}),
    ("normal-known-variance", known_variance, lambda p, d: known_variance(p, d, square=1)),
]


@pytest.mark.parametrize(("target", "right", "wrong"), RIGHT_AND_WRONG)
def test_the_right_pass_and_the_wrong_fail(target, right, wrong):
    sizes = {"max_predictors": 9} if target == "pairwise" else {}
    ab.validate(right, target, search=5, strict=True, **sizes).assert_passed()
    report = ab.validate(wrong, target, **sizes)
    assert not report
    assert ", not " in report.smallest_failure["reason"]
    assert "FAILED" in words(report)


def test_a_tolerance_is_the_claim():
    def rough(losses):
        return pairwise(losses) * 0.995

    assert not ab.validate(rough, "pairwise", max_rows=100)
    assert ab.validate(rough, "pairwise", max_rows=100, tolerance=0.01).detectable == 0.01


def test_a_pairwise_failure_is_shrunk():
    report = ab.validate(
        lambda x: pairwise(x, count_as=np.uint8), "pairwise", search=1, max_rows=5000
    )
    losses = report.smallest_failure["losses"]
    assert losses.shape[1] <= 3
    assert 256 <= (losses.T @ (1 - losses)).max() < 300


def test_what_is_left_out_of_a_reply_is_said():
    assert "no log_evidence" in words(ab.validate(known_variance, "normal-known-variance"))
    assert "no 'beta'" in words(ab.validate(lambda p, d: {"alpha": 1}, "beta-binomial"))
    assert "not a dict" in words(ab.validate(lambda p, d: (1, 2), "beta-binomial"))


@pytest.mark.parametrize("name", ALL_TARGETS[6:14])
def test_each_family_has_cases_that_a_missing_observation_fails(name):
    kind = getattr(ab.conjugate, name.title().replace("-", ""))

    def update(prior, data, times=1):
        after = kind(**prior)
        for _ in range(times):
            after = after.update(**data)
        return vars(after) | {"log_evidence": kind(**prior).log_evidence(**data)}

    ab.validate(update, name).assert_passed()
    assert not ab.validate(lambda prior, data: update(prior, data, 2), name).table["passed"].any()


def test_the_command_knows_every_target():
    assert TARGETS == ALL_TARGETS


def test_by_command(run):
    code = (
        "import json, sys\nfor r in map(json.loads, sys.stdin):\n"
        " print(json.dumps({'average': [sum(w * x for w, x in zip(r['weights'], row)) + %s"
        " for row in r['predictions']]}))"
    )
    for shift, status in ((0, 0), (0.001, 1)):
        program = shlex.join([sys.executable, "-S", "-c", code % shift])
        outcome = run("validate", "--command", program, "--target", "average", "--json")
        assert (outcome.exit_code, json.loads(outcome.stdout)["passed"]) == (status, not status)


def test_the_export_holds_requests_with_their_replies(run, tmp_path):
    for target, fn in [("pairwise", pairwise), ("vote", vote)]:
        run("validate", "--export", tmp_path / "x.json", "--target", target)
        entries = json.loads((tmp_path / "x.json").read_text())["exact_cases"]
        assert len(entries) > 15
        for entry in entries:
            reply = fn(**{key: np.array(value) for key, value in entry["request"].items()})
            np.testing.assert_allclose(reply, entry["reply"][target], atol=entry["tolerance"])


def test_our_own_functions_pass():
    def by_compare(losses):
        return ab.compare(losses, False, blocks=1, method="direct", draws=1, chains=1).pairwise()

    ab.validate(by_compare, "pairwise", max_rows=300, max_predictors=9).assert_passed()
    ab.validate(
        lambda p: ab.algorithms.poisson_binomial(p).first, "poisson-binomial"
    ).assert_passed()
    ab.validate(ab.decide, "decision").assert_passed()
