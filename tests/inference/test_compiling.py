"""The one cache serves only models of the same graph, and nothing outside a model is touched."""

import os
import subprocess
import sys

import numpy as np
import pymc as pm
import pytensor
import pytest

import ab_pymc as ab
from ab_pymc.inference import compiling
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling
from tests.tables import SIGMAS, TUTORIAL, mcmc


def normal(means, sd=1.0, kind=pm.Normal):
    with pm.Model(coords={"item": range(len(means))}) as model:
        kind("x", pm.Data("means", np.array(means)), sd, dims="item")
    return model


def graph(model):
    return compiling._graph_of(model.value_vars, [model.logp()])


def test_data_and_size_are_no_part_of_a_graph_and_everything_else_is():
    assert graph(normal([1.0, 2])) == graph(normal([0.5, 7, 3]))
    assert graph(normal([1.0, 2])) != graph(normal([1.0, 2], sd=3.0))
    assert graph(normal([1.0, 2])) != graph(normal([1.0, 2], kind=pm.Laplace))


def test_a_compiled_graph_is_given_each_model_s_own_data_uncut(monkeypatch):
    for means in ([1, 2], [0.9, -40.5, 3e9]):  # whole numbers first, and then fractions
        trace = sample_nuts(normal(np.array(means, dtype=float)), Sampling(500, 2, 0, False), ["x"])
        gaps = trace["posterior"]["x"].mean(["chain", "draw"]) - means
        assert np.abs(gaps).max() < SIGMAS / np.sqrt(1000)  # NUTS beats independent draws here
        monkeypatch.setattr(compiling, "_unpacked", None)


def test_a_model_that_the_user_has_open_is_left_alone():
    coin, quiet = ab.conjugate.BetaBinomial(1, 1), {"random_seed": 0, "progressbar": False}
    outside = mcmc(TUTORIAL).prob_best
    with pm.Model(coords={"cell": ["mine"]}) as mine:
        pm.Normal("g", dims="cell")
        assert mcmc(TUTORIAL).prob_best.equals(outside)
        assert coin.check(7, 10, **quiet).passed
        ours = [
            ab.loss_model(TUTORIAL),
            ab.loss_model(TUTORIAL, "textbook"),
            ab.loss_model(TUTORIAL, model="t"),
            ab.reference.model(TUTORIAL),
            coin.model(7, 10),
            ab.classical.learn(TUTORIAL, [0] * 6, ab.classical.LabelFlips()).model(),
            ab.algorithms.win_rate([0.6, 0.7]).model(),
            ab.algorithms.sign([1, 2, 3], [2, 3, 5], draws=10).model(),
            ab.algorithms.correlated_t([1, 2, 4], [2, 3, 4], folds=3).model(),
        ]
        assert pm.modelcontext(None) is mine
    assert (list(mine.named_vars), list(mine.coords)) == (["g"], ["cell"])
    assert [model.parent for model in ours] == [None] * len(ours)


FROM_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import ab_pymc as ab

quiet = {"random_seed": 0, "progressbar": False}
table = [[0, 0], [0, 1], [1, 0], [0, 0], [1, 1], [0, 1]]
jobs = [
    lambda: ab.compare(table, **quiet).prob_best.tolist(),
    lambda: ab.conjugate.BetaBinomial(1, 1).check(7, 10, **quiet).table["z"].tolist(),
    lambda: ab.loss_model(table).str_repr(),
] * 2
with ThreadPoolExecutor(len(jobs)) as pool:
    together = list(pool.map(lambda job: job(), jobs))
assert together == [job() for job in jobs]
"""


@pytest.mark.slow
def test_first_calls_from_several_threads():
    subprocess.run([sys.executable, "-c", FROM_THREADS], check=True, timeout=600)


SEEDED_RUNS = """
import ab_pymc as ab

quiet = {"random_seed": 0, "progressbar": False, "chains": 1}
for sampler in ("nuts", "pymc-nuts"):
    run = ab.laboratory.run("two-predictors", sampler, draws=50, criticism=False, **quiet)
    print(run.idata["posterior"]["q"][0, -1].to_numpy().tolist())
"""


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_from_fresh_code_and_from_cached_code(tmp_path):
    empty_cache = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    fresh, cached = (
        subprocess.check_output([sys.executable, "-c", SEEDED_RUNS], env=empty_cache, timeout=600)
        for _ in range(2)
    )
    assert len(fresh.splitlines()) == 2
    assert any(tmp_path.rglob("*.nbc"))
    assert fresh == cached


def test_fast_math_is_left_on_for_the_user_s_own_models():
    with pytensor.config.change_flags(numba__fastmath=True):
        mcmc(TUTORIAL)
        assert pytensor.config.numba__fastmath
