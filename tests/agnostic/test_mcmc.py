"""compare() by NUTS. The tables are chosen to share a few compiled models."""

import signal
import threading

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import ab_pymc as ab
from ab_pymc.agnostic.models import dirichlet, student
from ab_pymc.inference import compiling, nuts
from tests.criticism import UNCOMPILED, evaluate
from tests.tables import FEW_EXAMPLES, ICML, TUTORIAL, assert_prob_best, mcmc, real_valued, zero_one

pytestmark = pytest.mark.filterwarnings(FEW_EXAMPLES)


def assert_sound(result):
    assert result.method == "mcmc"
    assert result.diagnostics.divergences == 0
    assert result.check().passed, result.check()


@pytest.mark.parametrize(
    ("losses", "options", "expected"),
    [
        (TUTORIAL, {}, [0.6875, 0.3125]),
        (TUTORIAL, {"prior_strength": 0}, [0.75, 0.25]),
        (TUTORIAL, {"ess_ratio": 0.5}, [0.618718, 0.381282]),
        pytest.param(TUTORIAL, {"model": "t"}, [0.698915, 0.301085], marks=pytest.mark.slow),
        ([[0, 1]] * 3, {}, [0.9375, 0.0625]),
        (ICML, {"prior_strength": 0}, [1 / 3, 1 / 3, 1 / 6, 1 / 6]),
    ],
)
def test_known_values(losses, options, expected):
    result = mcmc(losses, **options)
    assert_prob_best(result, expected)
    assert_sound(result)


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (zero_one(100, 5), {}),
        (zero_one(40, 70), {}),
        (zero_one(60, 9), {"ess_ratio": 0.1}),
        (real_valued(60, 4), {}),
        (real_valued(60, 4), {"ess_ratio": 0.01}),
        pytest.param(
            real_valued(40, 3),
            {"bounds": (0, 20)},
            marks=pytest.mark.filterwarnings("ignore:The prior moves"),  # as such wide bounds do
        ),
        (zero_one(90, 8), {"groups": np.sqrt(np.arange(90)).astype(int)}),
    ],
    ids=["empty cells", "merged", "tempered", "real", "tiny ratio", "bounds", "unequal groups"],
)
@pytest.mark.slow
def test_hard_dirichlet_tables(losses, options):
    assert_sound(mcmc(losses, **options))


@pytest.mark.parametrize(
    "losses",
    [
        real_valued(200, 10),
        real_valued(4, 10),
        zero_one(50, 10),
        1e9 + np.column_stack([real_valued(50, 4)] * 2 + [np.ones((50, 2))]),
    ],
    ids=["tall", "wide", "zero-one", "offset, duplicate and constant"],
)
@pytest.mark.slow
def test_hard_t_tables(losses):
    assert_sound(mcmc(losses, model="t"))


def test_a_constant_risk_is_not_a_convergence_failure():
    result = mcmc(np.column_stack([real_valued(30, 2), np.full(30, 0.9)]))
    assert result.diagnostics.passed
    assert result.summary().loc["f3", "sd"] == 0
    assert_sound(result)


def test_one_seed_gives_one_answer_on_any_number_of_cores(monkeypatch):
    first = mcmc(TUTORIAL)
    monkeypatch.setattr("ab_pymc.inference.nuts.available_cores", lambda: 1)
    assert mcmc(TUTORIAL).idata["posterior"].equals(first.idata["posterior"])
    assert not mcmc(TUTORIAL, random_seed=1).prob_best.equals(first.prob_best)


def test_a_new_table_of_any_size_is_not_compiled_again(monkeypatch):
    mcmc(zero_one(30, 9), draws=500)
    monkeypatch.delattr(compiling, "_unpacked")
    assert_sound(mcmc(zero_one(145, 12)))


@pytest.mark.parametrize(
    ("losses", "options"),
    [
        (TUTORIAL, {}),
        (zero_one(40, 9), {}),
        pytest.param(real_valued(30, 3), {"model": "t"}, marks=pytest.mark.slow),
    ],
)
def test_the_model_that_is_shown_is_the_one_that_is_sampled(losses, options, monkeypatch):
    sampled = []

    def spy(model, *given, **named):
        sampled.append(model)
        return nuts.sample_nuts(model, *given, **named)

    for module in (dirichlet, student):
        monkeypatch.setattr(module, "sample_nuts", spy)
    result = mcmc(losses, True, draws=500, **options)
    shown = [result.model(), ab.loss_model(losses, higher_is_better=True, **options)]
    free = result.to_arviz()["posterior"].isel(chain=0, draw=7)
    assert shown[0].str_repr() == sampled[0].str_repr()
    for model in [sampled[0], *shown]:
        # The sampler's own log density at one of its draws, from PyMC without any compiling.
        point = {}
        for rv in model.free_RVs:
            value, how = free[rv.name].to_numpy(), model.rvs_to_transforms[rv]
            point[rv.name] = how.forward(pt.constant(value)).eval(mode=UNCOMPILED) if how else value
        lp = result.idata["sample_stats"]["lp"][0, 7]
        assert evaluate(model, model.logp(), point) == pytest.approx(lp)
        if model["risk"] in model.deterministics:
            risk = result.idata["posterior"]["risk"][0, 7]
            np.testing.assert_allclose(evaluate(model, model["risk"], point), risk)


def test_four_cells_have_the_energy_of_four_cells():
    result = mcmc(TUTORIAL)
    assert result.idata["cells"]["q"].sizes["cell"] == 4
    # Each variable adds about 1: a half from its position, and a half from its momentum.
    assert 3 < result.idata["sample_stats"]["energy"].var() < 6


def test_a_short_run_warns_with_a_remedy():
    with pytest.warns(ab.ConvergenceWarning, match="Raise draws"):
        result = mcmc(TUTORIAL, draws=20, chains=1)
    assert not result.diagnostics.passed
    assert "inconclusive" in repr(result.check())


def test_ctrl_c_raises_instead_of_returning_part_of_a_trace():
    mcmc(TUTORIAL)
    # A shell starts its background jobs with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        mcmc(TUTORIAL, draws=200_000)
    signal.signal(signal.SIGINT, inherited)


def test_saving_keeps_the_cells_only_when_asked(tmp_path):
    result = mcmc(TUTORIAL)
    for cells in (False, True):
        result.save(tmp_path / "result.nc", cells=cells)
        loaded = ab.load(tmp_path / "result.nc")
        assert ("cells" in loaded.idata) == cells
        assert repr(loaded) == repr(result)
        assert loaded.mcse.equals(result.mcse)
    assert loaded.idata["cells"].equals(result.idata["cells"])


def test_the_command_samples_and_checks_by_default(run):
    outcome = run("compare", ab.examples.path("tutorial"), "--seed", 0, "--details")
    assert outcome.exit_code == 0
    assert "0 divergences" in outcome.stdout
    assert "Check passed" in outcome.stdout
    assert "Sampling" in outcome.stderr


@pytest.mark.real_data
def test_humaneval(real_data):
    result = mcmc(ab.read_table(real_data / "tables/humaneval_plus.csv"), True)
    assert_sound(result)
    top = result.summary().head(3)
    expected = pd.Series(
        {
            "claude-3-opus-20240229": 0.515,
            "deepseek-coder-33b-instruct": 0.263,
            "opencodeinterpreter-ds-33b": 0.100,
        }
    )
    assert list(top.index) == list(expected.index)
    assert ((top["prob_best"] - expected).abs() < 0.001 + 4.5 * top["mcse"]).all()
    assert result.pair(*top.index[:2]).first == pytest.approx(0.644464, abs=5e-7)


@pytest.mark.real_data
def test_tool_use_where_the_unseen_corners_decide(real_data):
    result = mcmc(pd.read_csv(real_data / "tables/tool_use.csv"), True)
    assert len(result.prob_best) == 9
    assert_sound(result)
    assert result.pair(*result.summary().index[:2]).first == 0.875
    assert result.prob_best.max() < 0.9
