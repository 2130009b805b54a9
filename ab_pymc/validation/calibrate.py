"""Simulation-based calibration: a truth from the prior ranks uniformly among posterior draws."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.errors import ConvergenceWarning, InputError, warn
from ab_pymc.inference.sampling import Sampling
from ab_pymc.inference.significance import FALSE_ALARM, binomial_z
from ab_pymc.progress import progress
from ab_pymc.validation.simulations import FAMILIES, Simulation, simulate_dirichlet, simulate_family
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODELS = ("dirichlet", *FAMILIES)
# Ranks are uniform only among independent draws, so each fit's 2,000 are thinned to 100.
_DRAWS, _CHAINS, THINNING = 1000, 2, 20
_CLAIM_EDGES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Displayed):
    """What :func:`calibrate` found. It is true if it passed.

    Attributes
    ----------
    model, method, random_seed, false_alarm
        As given.
    ranks
        Simulations by test quantities: where the truth fell among the draws, from 0 to 1.
    table
        The ``p_value`` of each test, and whether it ``passed``.
    reliability
        For the Dirichlet model, by range of Pr(best): the number of ``claims``, their mean
        ``claimed`` probability, and the share that ``came_true``.
    divergences, flagged_fits
        The divergent transitions in all, and how many fits had any problem in their diagnostics.
    """

    model: str
    method: str
    random_seed: int
    false_alarm: float
    ranks: pd.DataFrame
    table: pd.DataFrame
    reliability: pd.DataFrame | None
    divergences: int
    flagged_fits: int

    @property
    def passed(self) -> bool:
        return bool(self.table["passed"].all())

    def plot(self) -> Figure:
        """ArviZ's plot of each quantity's rank distribution less the uniform one."""

        from ab_pymc.plots.calibration import plot_ranks

        return plot_ranks(self)

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:

        return calibration_blocks(self)


def calibrate(
    model: str = "dirichlet",
    method: str | Callable[..., Any] = "mcmc",
    *,
    simulations: int = 200,
    false_alarm: float = FALSE_ALARM,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
) -> Calibration:
    """Draw truths from the prior, simulate data, fit, and test where each truth ranks.

    One test quantity is the log likelihood of the simulated data. Without one that depends on the
    data, a sampler that ignored them and returned the prior would pass.

    Parameters
    ----------
    model
        ``"dirichlet"``, the loss-vector model, or a conjugate family, such as ``"beta-binomial"``.
    method
        ``"mcmc"`` or ``"direct"``. For the Dirichlet model, also a function of your own,
        ``fn(losses, draws=, seed=)``, that returns draws of the risks.
    simulations
        How many data sets to simulate and fit. The model is compiled once for them all.
    false_alarm
        The probability with which a correct sampler fails, over all the tests.

    Examples
    --------
    >>> calibrate("beta-binomial", "direct", simulations=50, random_seed=0).passed
    True
    """
    arguments.choice("model", model, MODELS)
    if not callable(method):
        arguments.choice("method", method, ("mcmc", "direct"))
    elif model != "dirichlet":
        raise InputError("A function of your own can be calibrated for the model 'dirichlet' only.")
    simulations = arguments.whole_number("simulations", simulations, at_least=20, at_most=10**6)
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    sampling = Sampling.of(_DRAWS, _CHAINS, random_seed, progressbar)

    def simulate(number: int) -> Simulation:
        own = replace(sampling.branch(model, number), progressbar=False)
        if model == "dirichlet":
            return simulate_dirichlet(own, method)
        return simulate_family(model, own, str(method))

    ranks, rounds = [], []
    label, delay = f"Fitting {simulations:,} simulated data sets ({model})", 2 * (method != "mcmc")
    with (
        progress(label, simulations, sampling.progressbar, delay=delay) as report,
        warnings.catch_warnings(),
        ExitStack() as stack,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # counted, and reported once below
        each: Callable[..., Iterable[Simulation]] = map
        if method == "mcmc":  # one fit builds its model while another is in the sampler
            pool = ThreadPoolExecutor(2)
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        for number, one in enumerate(each(simulate, range(simulations))):
            rng = sampling.branch(model, number).rng("ties")
            ranks.append(
                {name: rank(x[0], x[1::THINNING], rng) for name, x in one.quantities.items()}
            )
            rounds.append(replace(one, quantities={}))
            report(number + 1)

    diagnosed = [one.diagnostics for one in rounds if one.diagnostics is not None]
    if divergences := sum(each.divergences for each in diagnosed):
        warn(
            f"{divergences:,} transitions diverged over the {simulations:,} fits. The verdict "
            "shows whether that biased the draws.",
            ConvergenceWarning,
        )
    frame = pd.DataFrame(ranks)
    reliability = _reliability(rounds) if model == "dirichlet" else None
    return Calibration(
        model,
        method if isinstance(method, str) else "your function",
        sampling.seed,
        false_alarm,
        frame,
        _tests(frame, reliability, false_alarm),
        None if reliability is None else reliability.drop(columns="p_value"),
        divergences,
        sum(not each.passed for each in diagnosed),
    )


def rank(truth: float, draws: Floats, rng: np.random.Generator) -> float:
    """The truth's place among the draws, with ties broken at random: exactly uniform on (0, 1)."""
    return float(
        ((draws < truth).sum() + rng.random() * ((draws == truth).sum() + 1)) / (len(draws) + 1)
    )


def _reliability(rounds: Sequence[Simulation]) -> pd.DataFrame:
    claims = np.array([one.claims for one in rounds])
    true = np.array([one.best for one in rounds])[:, None] == np.arange(claims.shape[1])
    rows = {}
    for low, high in pairwise(_CLAIM_EDGES):
        inside = (claims >= low) & ((claims < high) | (high == 1))
        if count := inside.sum():
            # Only one predictor is the best, so a simulation's claims here are one trial.
            trials, hits, claimed = (
                inside.any(axis=1).sum(),
                true[inside].sum(),
                claims[inside].sum(),
            )
            z = binomial_z(hits / trials, trials, claimed / trials)
            rows[f"{low:g} to {high:g}"] = (
                count,
                claimed / count,
                hits / count,
                2 * special.ndtr(-abs(z)),
            )
    table = pd.DataFrame.from_dict(
        rows, "index", columns=["claims", "claimed", "came_true", "p_value"]
    )
    return table.rename_axis("Pr(best)")


def _tests(
    ranks: pd.DataFrame, reliability: pd.DataFrame | None, false_alarm: float
) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    p_values = {
        name: float(array_stats.uniformity_test(ranks[name].to_numpy())[0]) for name in ranks
    }
    if reliability is not None:
        p_values["claims of Pr(best)"] = min(reliability["p_value"].min() * len(reliability), 1)
    table = pd.DataFrame({"p_value": p_values}).rename_axis("test")
    return table.assign(passed=table["p_value"] >= false_alarm / len(table))


def calibration_blocks(result: Calibration) -> list[Block]:
    """What was run, each test, how the claims of Pr(best) fared, and the verdict."""
    run = (
        f"{counted(len(result.ranks), 'simulation')}, fitted by {result.method} and thinned to one "
        f"draw in {THINNING}; seed {result.random_seed}."
    )
    blocks: list[Block] = [Paragraph(result.model, "Model"), Paragraph(run, "Run")]
    if result.method == "mcmc":
        flagged = f"{counted(result.flagged_fits, 'fit')} with any problem in the diagnostics"
        blocks.append(
            Paragraph(f"{counted(result.divergences, 'divergence')}; {flagged}.", "Chains")
        )
    rows = [
        [str(name), "pass" if row["passed"] else "FAIL", f"{row['p_value']:.2g}"]
        for name, row in result.table.iterrows()
    ]
    blocks.append(Grid(["test", "", "p-value"], rows, 2))
    if result.reliability is not None:
        rows = [
            [str(name), f"{row['claims']:,.0f}", f"{row['claimed']:.3f}", f"{row['came_true']:.3f}"]
            for name, row in result.reliability.iterrows()
        ]
        blocks.append(Grid(["Pr(best)", "claims", "mean claim", "came true"], rows))
    rate = f"false-alarm rate {100 * result.false_alarm:g}%"
    if result.passed:
        text = f"Passed: each truth ranks among its draws as one of them would ({rate})."
        return [*blocks, Paragraph(text, tone="good")]
    failed = listed(list(result.table.index[~result.table["passed"]]))
    return [
        *blocks,
        Paragraph(f"FAILED: the draws are not calibrated for {failed} ({rate}).", tone="bad"),
    ]


def calibration_json(result: Calibration) -> dict[str, Any]:
    """The verdict, for ``--json``."""
    return {
        "model": result.model,
        "method": result.method,
        "passed": result.passed,
        "simulations": len(result.ranks),
        "random_seed": result.random_seed,
        "p_values": result.table["p_value"].to_dict(),
        "reliability": None if result.reliability is None else result.reliability.to_dict("index"),
        "divergences": result.divergences,
        "flagged_fits": result.flagged_fits,
    }
