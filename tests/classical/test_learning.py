from dataclasses import replace

import numpy as np
import pandas as pd
import pytensor
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import integrate, special, stats

from ab_pymc import InputError
from ab_pymc.classical import GaussianNoise, LabelFlips, LossBased, learn, learning

# With every truth 0, a prediction is its own zero-one loss.
TUTORIAL = {"f1": [0, 0, 1, 0, 1, 0], "f2": [0, 1, 0, 0, 1, 1]}, [0] * 6
THREE = np.array([[0, 1, 2], [1, 1, 0], [2, 2, 2], [0, 0, 1]]), [0, 1, 2, 1]
PRIOR = [0.2, 0.5, 0.3]


@pytest.mark.parametrize(
    ("noise", "first"),
    [(LabelFlips(0.25), 3 / 4), (LabelFlips(), 33 / 49), (LossBased(np.log(3)), 3 / 4)],
)
def test_the_tutorials_table(noise, first):
    posterior = learn(*TUTORIAL, noise)
    assert_allclose(posterior.probabilities, [first, 1 - first])
    assert posterior.most_probable == "f1"
    assert f"{first:.3g}" in repr(posterior)
    assert "<table>" in posterior._repr_html_()


@pytest.mark.parametrize("noise", [LabelFlips(0.2), GaussianNoise(0.7), LossBased(0.4, "absolute")])
def test_pymc_log_density_minus_log_posterior_is_the_log_evidence(noise):
    posterior = learn(*THREE, noise, prior=PRIOR)
    model = posterior.model()
    log_density = pytensor.function(model.value_vars, model.logp(), mode=Mode("py", "fast_compile"))
    gaps = [float(log_density(f)) for f in range(3)] - np.log(posterior.probabilities)
    assert_allclose(gaps, posterior.log_evidence)


def test_an_unknown_rate_is_the_known_rate_averaged():
    def evidence(rate):
        return np.exp(learn(*THREE, LabelFlips(rate), prior=PRIOR).log_evidence)

    posterior = learn(*THREE, LabelFlips(), prior=PRIOR)
    total = integrate.quad(evidence, 0, 2 / 3)[0]
    assert posterior.log_evidence == pytest.approx(np.log(total * 3 / 2))
    mean = integrate.quad(lambda rate: rate * evidence(rate), 0, 2 / 3)[0] / total
    assert posterior.noise_means == pytest.approx({"rate": mean})


def test_predictors_far_worse_than_chance_are_still_told_apart():
    wrong = np.array([4500, 4501])
    posterior = learn((np.arange(5000)[:, None] < wrong).astype(int), [0] * 5000, LabelFlips())
    rate = np.linspace(0.49, 0.5, 100_001)[:, None]
    logs = wrong * np.log(rate) + (5000 - wrong) * np.log1p(-rate)
    expected = np.trapezoid(np.exp(logs - logs.max()), axis=0)
    assert_allclose(posterior.probabilities, expected / expected.sum(), rtol=1e-8)


@pytest.mark.parametrize("noise", [LabelFlips(0.2), LabelFlips(), GaussianNoise(0.7)])
def test_the_predictive_is_the_evidence_of_one_more_example(noise):
    posterior, new = learn(*THREE, noise, prior=PRIOR), [2, 0, 0]
    predictive = posterior.predictive([new])
    for y in range(3):
        more = learn([*THREE[0], new], [*THREE[1], y], noise, prior=PRIOR)
        found = predictive[0].pdf(y) if isinstance(predictive, list) else predictive.loc[0, y]
        assert found == pytest.approx(np.exp(more.log_evidence - posterior.log_evidence))


@pytest.mark.parametrize("noise", [LabelFlips(0.3, ["no", "yes"]), LossBased(1)])
def test_marginalising_can_outvote_the_most_probable(noise):
    posterior = learn(dict.fromkeys("abc", ()), [], noise, prior={"b": 0.3, "c": 0.3, "a": 0.4})
    new = pd.DataFrame({"c": ["no"], "b": ["no"], "a": ["yes"]})
    assert posterior.predict(new).tolist() == ["no"]
    assert posterior.predict(new, marginalise=False).tolist() == ["yes"]
    assert posterior.predictive(new).loc[0].sum() == pytest.approx(1)


def test_numbers_are_predicted_under_the_models_own_loss():
    def predict(noise):
        return learn([[1, 1, 1]], [1], noise, prior=[0.3, 0.3, 0.4]).predict([[0, 1, 10]]).item()

    assert predict(GaussianNoise(1)) == predict(LossBased(1, "squared")) == pytest.approx(4.3)
    assert predict(LossBased(1, "absolute")) == 1
    assert predict(LossBased(1, lambda truth, answer: np.maximum(truth - answer, 0))) == 10


def test_gaussian_noise_is_a_softmin_of_squared_loss():
    expected = special.softmax(stats.norm.logpdf(THREE[0].T, THREE[1], 2).sum(axis=1))
    for noise in (GaussianNoise(2), LossBased(1 / 8, "squared")):
        assert_allclose(learn(*THREE, noise).probabilities, expected)


def test_without_noise_one_error_excludes_a_predictor():
    assert learn([[0, 1], [1, 1]], [0, 1], LabelFlips(0)).probabilities.tolist() == [1, 0]


@pytest.mark.slow
def test_mcmc_agrees_with_the_exact_posterior_and_not_with_a_wrong_one():
    posterior = learn(*THREE, LabelFlips(), prior=[0.3, 0.7, 0])
    check = posterior.check(draws=600, random_seed=0, progressbar=False)
    assert check.passed
    assert list(check.table["quantity"].drop([3, 4])) == ["f1", "f2", "f3", "rate"]
    wrong = replace(posterior, _weights=posterior._prior)
    assert not wrong.check(draws=600, random_seed=0, progressbar=False).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "step", "fault", "kind"),
    [
        (learning, "_prior", np.flip, "Pr(f)"),
        (LossBased, "_losses", np.fliplr, "Pr(f | data)"),
        (LossBased, "_log_likelihoods", lambda logs: logs + 0.1, "evidence"),
        (learning.PredictorPosterior, "probabilities", lambda x: 1 - x, "Pr(f | data)"),
        (learning, "_prior", np.array, None),
    ],
)
def test_a_fault_in_one_step_fails_the_check(monkeypatch, owner, step, fault, kind):
    right = getattr(owner, step)
    is_property = isinstance(right, property)

    def faulty(*given):
        return fault((right.fget if is_property else right)(*given))

    monkeypatch.setattr(owner, step, property(faulty) if is_property else faulty)
    table = (
        learn(*TUTORIAL, LossBased(1), prior={"f2": 0.4, "f1": 0.6})
        .check(draws=200, random_seed=0, progressbar=False)
        .table
    )
    failed = set(table["kind"][~table["passed"]])
    assert kind in failed if kind else not failed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LabelFlips(1.5), "rate must be"),
        (lambda: GaussianNoise(0), "sd must be above 0"),
        (lambda: LossBased(1, "hinge"), "loss must be one of"),
        (lambda: learn(*TUTORIAL, 0.25), "noise must be"),
        (lambda: learn(*TUTORIAL, LabelFlips(0)), "impossible for every predictor"),
        (lambda: learn(*TUTORIAL, LabelFlips(), prior=[2, 1]), "prior must sum to 1"),
        (lambda: learn(*TUTORIAL, LabelFlips(), prior={"f1": 0.5, "g": 0.5}), "prior must cover"),
        (lambda: learn(*TUTORIAL, LossBased(1, lambda a, b: np.mean(a != b))), "not their total"),
        (lambda: learn(TUTORIAL[0], [0] * 5, LabelFlips()), "each of 6 rows"),
        (lambda: learn(TUTORIAL[0], ["0"] * 6, LabelFlips()), "mix text with numbers"),
        (lambda: learn([[0.2, 0.9]], [1], LabelFlips()), "needs class labels"),
        (lambda: learn([[0, 0]], [0], LabelFlips()), "two or more distinct"),
        (lambda: learn([[0, None]], [1], LabelFlips()), r"predictions\[0, 1\] is missing"),
        (lambda: learn([["a", "b"]], ["a"], GaussianNoise(1)), "real numbers"),
        (lambda: learn(*TUTORIAL, LabelFlips()).predict([[0, 7]]), "holds 7"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
