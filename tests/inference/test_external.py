"""The check of anyone's draws. They are made here by NumPy and SciPy, from the formulas."""

import json
import pickle

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy import stats

import ab_pymc as ab
from ab_pymc import conjugate
from tests.chains import COUNTS, LOSSES, risks, uniform_chains
from tests.conjugate.cases import every_family
from tests.tables import SIGMAS, real_valued

COIN, TOSSES, EXACT = conjugate.BetaBinomial(3, 5), (7, 10), stats.beta(10, 8)
SHAPE = 4, 5000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def result():
    return ab.compare(LOSSES, False, method="direct", draws=10, random_seed=0)


def coin(draws, **options):
    return COIN.check(*TOSSES, idata={"p": draws}, **options)


def tree(name, draws, labels, dims=("chain", "draw", "model")):
    posterior = xr.Dataset({name: (dims, draws)}, {"model": labels})
    return xr.DataTree.from_dict({"posterior": posterior})


@every_family
def test_each_family_passes_right_draws_and_names_data_counted_twice(prior, data, rng):
    def draws_of(family):
        return {n: x.reshape(*SHAPE, *x.shape[1:]) for n, x in family._draw(rng, 20_000).items()}

    posterior = prior.update(**data)
    assert prior.check(**data, idata=draws_of(posterior)).passed
    twice = prior.check(**data, idata=draws_of(posterior.update(**data)))
    assert not twice.passed
    assert twice.slips[0] == "The data were counted twice."


POISSON, COUNTED = conjugate.GammaPoisson(3, 4), ([2, 5, 4],)
SPREAD, MEASURED = conjugate.NormalKnownMean(3, 2, 0), ([1, -2, 3, 2],)


@pytest.mark.parametrize(
    ("prior", "data", "wrong", "cause"),
    [
        (COIN, TOSSES, stats.beta(8, 4), "prior was left out"),
        (COIN, TOSSES, stats.beta(7, 3), "prior was left out"),
        (COIN, TOSSES, stats.beta(3, 5), "data were left out"),
        (COIN, TOSSES, stats.beta(9, 7), "Jacobian"),
        (COIN, TOSSES, stats.beta(20, 16), "too narrow: 0.7"),
        (COIN, TOSSES, stats.beta(90, 30), "too narrow: 0.3"),  # and shifted
        (COIN, TOSSES, stats.beta(5, 4), "too wide"),
        (POISSON, COUNTED, stats.gamma(12, scale=1 / 3), "prior was left out"),
        (POISSON, COUNTED, stats.gamma(13, scale=1 / 7), "Jacobian"),
        (POISSON, COUNTED, stats.gamma(14, scale=7), "rate was given where a scale"),
        (POISSON, COUNTED, stats.gamma(14, scale=1 / 3.25), "rate was given where a scale"),
        (SPREAD, MEASURED, stats.invgamma(6, scale=11), "Jacobian"),
        (SPREAD, MEASURED, stats.invgamma(1, scale=9), "prior was left out"),
        (SPREAD, MEASURED, stats.gamma(5, scale=1 / 11), "precision was given where a variance"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_likely_cause_is_named_and_no_other(prior, data, wrong, cause, rng):
    check = prior.check(*data, idata={prior._PARAMETERS[0]: wrong.rvs(SHAPE, rng)})
    assert not check.passed
    assert cause in check.slips[0]
    assert all("The draws are too" in other for other in check.slips[1:])
    assert cause in " ".join(repr(check).split())


def test_a_failure_that_fits_no_likely_cause_names_none(rng):
    check = coin(EXACT.rvs(SHAPE, rng) + 0.01)
    assert not check.passed
    assert check.slips == ()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda rng: risks(rng, COUNTS), "prior was left out"),
        (lambda rng: risks(rng, COUNTS), "Jacobian"),
        (lambda rng: risks(rng, 2 * COUNTS + 1), "counted twice"),
        (lambda rng: 1 - risks(rng), "Losses were taken for scores"),
        (lambda rng: np.stack([risks(rng)[..., j] for j in (0, 1)], -1), "drawn separately"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_likely_causes_in_the_risks(result, make, cause, rng):
    check = result.check(idata={"risk": make(rng)})
    assert not check.passed
    assert cause in " ".join(check.slips)


def test_the_right_moments_in_another_shape_fail(result, rng):
    mean, covariance = result.moments()
    assert not result.check(idata={"risk": rng.multivariate_normal(mean, covariance, SHAPE)})


@pytest.mark.filterwarnings("ignore:The leaders")
@pytest.mark.parametrize(
    "options", [{"model": "t"}, {"model": "bootstrap"}, {"groups": np.arange(30) // 4}, {}]
)
def test_every_model_passes_its_own_draws_in_single_precision(options):
    losses = real_valued(30, 3)[:, [0, 1, 2, 2]]
    ours, theirs = (
        ab.compare(losses, True, method="direct", random_seed=seed, **options) for seed in (0, 1)
    )
    check = ours.check(idata=theirs.idata["posterior"].to_dataset().astype("float32"))
    assert check.passed, check
    plt.close(check.plot())


@pytest.mark.parametrize("rho", [0.8, -0.8])
@pytest.mark.slow
def test_the_false_alarm_rate_holds_for_autocorrelated_and_antithetic_chains(rho, rng):
    runs, rate = 150, 0.1
    chains = (EXACT.ppf(uniform_chains(rng, rho, (4, 500))) for _ in range(runs))
    alarms = sum(not coin(draws, false_alarm=rate) for draws in chains)
    assert alarms <= runs * rate + SIGMAS * np.sqrt(runs * rate * (1 - rate))


@pytest.mark.slow
def test_the_smallest_error_is_caught_nine_times_in_ten_and_a_quarter_of_it_is_not(rng):
    check, runs = coin(EXACT.rvs((4, 500), rng)), 60
    assert f"{check.smallest_error:.2g} posterior standard deviations" in " ".join(check.notes)
    shift = check.smallest_error * EXACT.std()
    whole, quarter = (
        np.mean([not coin(EXACT.rvs((4, 500), rng) + share * shift) for _ in range(runs)])
        for share in (1, 0.25)
    )
    assert whole >= 0.9 - SIGMAS * np.sqrt(0.09 / runs)
    assert quarter < 0.5


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: EXACT.rvs((2, 12), rng),
        lambda rng: EXACT.ppf(uniform_chains(rng, 0.999, (4, 1000))),
        lambda rng: np.full((4, 1000), EXACT.mean()),
        lambda rng: np.sort(EXACT.rvs((4, 1000), rng)),
        lambda rng: rng.choice(EXACT.ppf((np.arange(20) + 0.5) / 20), (4, 1000)),
        lambda rng: np.tile(EXACT.rvs(20, rng), (10, 1)),
    ],
    ids=["few", "slow", "stuck", "sorted", "resampled", "copies"],
)
def test_draws_too_poor_to_judge_never_pass(make, rng):
    assert not coin(make(rng)).passed


def test_repeated_chains_and_resampled_draws_count_for_what_they_are(rng):
    copies = coin(np.tile(EXACT.rvs(1000, rng), (4, 1)))
    assert copies.passed
    assert copies.effective_draws <= 1000
    assert "3 chains only repeated another" in " ".join(copies.notes)
    resampled = coin(rng.choice(EXACT.rvs(300, rng), (4, 5000)))
    assert resampled.passed
    assert resampled.effective_draws <= 300


def test_any_names_order_and_layout_give_one_verdict(result, rng):
    draws = risks(rng, rho=0.5)
    plain = result.check(idata={"risk": draws})
    assert plain.passed
    backwards = ("model", "draw", "chain")
    for idata, names in [
        (tree("r", draws[..., ::-1], ["f2", "f1"]), "r"),
        (tree("risk", draws.T, [1, 2], backwards), None),
        (az.from_dict({"posterior_predictive": {"risk": draws}}), None),
        ({"posterior": {"a": draws[..., 0], "b": draws[..., 1]}}, {"risk": ["a", "b"]}),
        ({"risk": draws.tolist()}, None),
    ]:
        assert result.check(idata=idata, var_names=names).table.equals(plain.table)
    assert result.check(idata={"risk": draws[0]}).passed


def test_sampler_statistics_are_reported_if_there_are_any(rng):
    draws = {"p": EXACT.rvs((4, 500), rng)}
    assert "no sampler statistics" in COIN.check(*TOSSES, idata=draws).notes[0]
    flags = {"divergent__": np.arange(2000).reshape(4, 500) < 3}
    idata = az.from_dict({"posterior": draws, "sample_stats": flags})
    assert "3 divergences" in COIN.check(*TOSSES, idata=idata).notes[0]


@pytest.mark.parametrize(
    ("idata", "names", "message"),
    [
        ({"r": np.ones((4, 50, 2))}, None, "no variable 'risk', only 'r'"),
        ({"risk": np.ones((4, 50, 3))}, None, r"'risk' has the shape \(4, 50, 3\)"),
        ({"risk": np.ones((4, 50))}, None, r"must be \(chain, draw, 2\)"),
        ({"risk": np.ones((500, 10, 2))}, None, "Put the chains first"),
        ({"risk": np.full((4, 50, 2), np.nan)}, None, r"risk\[0, 0, 0\] is nan"),
        ({"risk": np.full((4, 50, 2), "x")}, None, "risk must be an array of real numbers"),
        (tree("risk", np.ones((4, 50, 2)), ["f1", "g"]), None, "labelled f1 and g"),
        ({"a": np.ones((4, 50))}, {"risk": ["a"]}, "'risk' has 2 elements"),
        ({"r": np.ones((4, 50, 2))}, {"r": "risk"}, "your name for each of ours"),
        (np.ones((4, 50, 2)), None, "dict of arrays by name"),
        ("draws.nc", None, "no such file"),
        (None, "r", "Give those as idata"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_judged_is_refused_by_name(result, idata, names, message):
    with pytest.raises(ab.InputError, match=message):
        result.check(idata=idata, var_names=names)


def test_draws_are_diagnosed_once_however_many_causes_are_tried(result, rng, monkeypatch):
    calls, r_hat = [], array_stats.rhat
    monkeypatch.setattr(array_stats, "rhat", lambda x: calls.append(x) or r_hat(x))
    assert coin(stats.beta(17, 11).rvs(SHAPE, rng)).slips
    assert len(calls) == 1
    assert result.check(idata={"risk": risks(rng, COUNTS)}).slips
    assert len(calls) == 1 + 2
    ours = ab.compare(LOSSES, False, method="mcmc", random_seed=0, progressbar=False)
    assert "R-hat" in repr(ours.details()) and ours.check(progressbar=False).passed
    assert len(calls) == 1 + 2 + 2


def test_draws_outside_the_support_fail(rng):
    draws = EXACT.rvs(SHAPE, rng)
    draws[0, 0] = 1.01
    assert coin(draws).table.query("not passed")["kind"].tolist() == ["support"]


def test_the_plot_has_the_draws_under_the_exact_density(result, rng):
    check = pickle.loads(pickle.dumps(result.check(idata={"risk": risks(rng)})))
    figure = check.plot()
    plt.close(figure)
    heights, edges, _ = figure.axes[0].patches[0].get_data()
    exact = np.diff(stats.beta(7, 21).cdf(edges))
    assert figure.axes[0].lines[0].get_ydata() * np.diff(edges) == pytest.approx(exact)
    assert heights * np.diff(edges) == pytest.approx(
        exact, abs=SIGMAS * np.sqrt(exact.max() / 4000)
    )
    with pytest.raises(ab.InputError, match="given as idata"):
        result.check().plot()


class TestCommand:
    @pytest.fixture(autouse=True)
    def files(self, tmp_path, monkeypatch, result, rng):
        monkeypatch.chdir(tmp_path)
        result.table.to_frame().reset_index().melt("index", value_name="loss").to_csv(
            "losses.csv", index=False
        )
        result.save("result.nc")
        tree("r", risks(rng), ["f1", "f2"]).to_netcdf("right.nc")
        flat = xr.Dataset({"risk": (("chain", "iteration", "j"), risks(rng, 2 * COUNTS + 1))})
        flat.to_netcdf("twice.nc", engine="scipy")  # the classic format, which has no groups

    @pytest.mark.parametrize("table", [["losses.csv", "--lower-is-better"], ["result.nc"]])
    def test_right_and_wrong(self, run, table, tmp_path):
        right = run("check", "right.nc", *table, "--var-name", "risk=r", "--seed", 0)
        assert (right.exit_code, "Check passed" in right.stdout) == (0, True)
        wrong = run("check", "twice.nc", *table, "--json", "--plot", "draws.png", "--seed", 0)
        assert wrong.exit_code == 1
        assert json.loads(wrong.stdout)["check"]["slips"][0] == "The data were counted twice."
        assert (tmp_path / "draws.png").stat().st_size

    def test_a_family(self, run, rng):
        xr.Dataset({"theta": (("chain", "draw"), EXACT.rvs(SHAPE, rng))}).to_netcdf("coin.nc")
        words = [
            "conjugate",
            "beta-binomial",
            "--successes",
            "7",
            "--trials",
            "10",
            "--idata",
            "coin.nc",
        ]
        assert run(*words, "--var-name", "p=theta", "--alpha", 3, "--beta", 5).exit_code == 0
        assert run(*words, "--var-name", "p=theta").exit_code == 1

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ("right.nc losses.csv --lower-is-better", "--var-name risk="),
            ("losses.csv right.nc", "not a result saved"),
            ("nothing.nc losses.csv", "nothing.nc: There is no such file"),
            ("right.nc losses.csv --var-name r", "risk=r"),
            ("twice.nc result.nc --ess-ratio 0.5", "its own table and settings"),
        ],
    )
    def test_bad_input(self, run, words, message):
        outcome = run("check", *words.split())
        assert (outcome.exit_code, message in outcome.stderr) == (2, True), outcome.stderr


def test_tune_and_target_accept_reach_the_sampler_and_stay_with_the_result(tmp_path):
    def step(tree):
        return tree["sample_stats"]["step_size"].mean().item()

    quick = {"draws": 1000, "random_seed": 0, "progressbar": False}
    bold, careful = (ab.compare(LOSSES, False, target_accept=p, **quick) for p in (0.7, 0.99))
    assert step(careful.idata) < step(bold.idata) / 1.5
    longer = ab.compare(LOSSES, False, target_accept=0.7, tune=900, **quick)
    assert not longer.idata["posterior"].equals(bold.idata["posterior"])
    longer.save(tmp_path / "result.nc")
    settings = ab.load(tmp_path / "result.nc").settings
    assert ab.compare(LOSSES, **settings).idata["posterior"].equals(longer.idata["posterior"])
    bold, careful = (COIN.sample(*TOSSES, target_accept=p, tune=500, **quick) for p in (0.7, 0.99))
    assert step(careful) < step(bold) / 1.5
    with pytest.raises(ab.InputError, match="target_accept must be"):
        ab.compare(LOSSES, False, target_accept=1)
