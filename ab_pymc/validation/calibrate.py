"""Simulation-based calibration: a truth from the prior ranks uniformly among posterior draws."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.conjugate import Family
from ab_pymc.errors import ConvergenceWarning, InputError
from ab_pymc.inference.judge import FALSE_ALARM, binomial_z
from ab_pymc.inference.sampling import Sampling
from ab_pymc.messages import warn
from ab_pymc.progress import progress
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.validation.simulations import (
    FAMILIES,
    ModelSimulator,
    Simulation,
    design_for,
    simulate_dirichlet,
    simulate_family,
)
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure

MODELS = ("dirichlet", *FAMILIES)
# Ranks are uniform only among independent draws, so each fit's 2,000 are thinned to 100 or fewer.
_DRAWS, _CHAINS, THINNING = 1000, 2, 20
_FEWEST_KEPT = 8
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
        """Whether every test in ``table`` passed."""
        return bool(self.table["passed"].all())

    def plot(self) -> Figure:
        """ArviZ's plot of each quantity's rank distribution less the uniform one."""
        from ab_pymc.render.check_figures import calibration_ranks

        envelope = 1 - self.false_alarm / len(self.table)
        title = f"{self.model} by {self.method}: {len(self.ranks):,} simulations"
        return calibration_ranks(self.ranks, self.table["p_value"], envelope, title)

    def __bool__(self) -> bool:
        return self.passed

    def _blocks(self) -> list[Block]:
        return calibration_blocks(self)


def calibrate(
    model: str | Family | pm.Model = "dirichlet",
    method: str | Callable[..., Any] = "mcmc",
    *,
    data: Mapping[str, Any] | None = None,
    simulations: int = 200,
    false_alarm: float = FALSE_ALARM,
    random_seed: arguments.Seed = None,
    progressbar: bool = True,
    draws: int = _DRAWS,
    chains: int = _CHAINS,
    **settings: Any,
) -> Calibration:
    """Draw truths from the prior, simulate data, fit, and test where each truth ranks.

    One test quantity is the log likelihood of the simulated data. Without one that depends on the
    data, a sampler that ignored them and returned the prior would pass.

    Parameters
    ----------
    model
        ``"dirichlet"``, the loss-vector model, or a conjugate family, such as ``"beta-binomial"``.
        Or a family with your own prior, as ``conjugate.BetaBinomial(2, 9)``. Or any ``pm.Model``
        with proper priors, whose observed values are replaced by simulated ones.
    method
        ``"mcmc"``, or ``"direct"`` where there is a closed form. For a family or a ``pm.Model``,
        also any sampler that :func:`ab_pymc.laboratory.run` knows, such as ``"advi"``. Or your own:

        - for the Dirichlet model, ``fn(losses, draws=, seed=)``, giving draws of the risks;
        - for a family, ``fn(data, draws=, seed=)``, from a dict to a dict of the parameters' draws;
        - for a ``pm.Model``, a function as in :func:`ab_pymc.laboratory.run`.
    data
        For a family: what ``update`` takes, by name. Only its size and its design count.
    simulations
        How many data sets to simulate and fit. The model is compiled once for them all.
    false_alarm
        The probability with which a correct sampler fails, over all the tests.
    draws, chains, **settings
        The size of each fit, and the sampler's own settings, such as ``tune``.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Calibration
        Whether the sampler ``passed``, with the truths' ``ranks`` and a ``table`` of the tests.

    Examples
    --------
    >>> calibrate("beta-binomial", "direct", simulations=50, random_seed=0).passed
    True
    """
    simulations = arguments.whole_number("simulations", simulations, at_least=20, at_most=10**6)
    false_alarm = arguments.number("false_alarm", false_alarm, above=0, below=1)
    sampling = Sampling.of(draws, chains, random_seed, progressbar)
    name = (
        model
        if isinstance(model, str)
        else str(model)
        if isinstance(model, Family)
        else "your model"
    )
    one_round, is_ours = _simulator(model, method, data, settings)
    if is_ours:
        sampling = Sampling.of(draws, chains, sampling.seed, progressbar, **settings)

    def simulate(number: int) -> Simulation:
        return one_round(replace(sampling.branch(name, number), progressbar=False))

    ranks, rounds = [], []
    label, delay = f"Fitting {simulations:,} simulated data sets ({name})", 2 * (method != "mcmc")
    with (
        progress(label, simulations, sampling.progressbar, delay=delay) as report,
        warnings.catch_warnings(),
        ExitStack() as stack,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # counted, and reported once below
        each: Callable[..., Iterable[Simulation]] = map
        if is_ours and method == "mcmc":  # one fit builds its model while another is in the sampler
            pool = ThreadPoolExecutor(2)
            stack.callback(pool.shutdown, cancel_futures=True)
            each = pool.map
        for number, one in enumerate(each(simulate, range(simulations))):
            ranks.append(_ranks(one, sampling.branch(name, number).rng("ties")))
            rounds.append(replace(one, quantities={}))
            report(number + 1)

    diagnosed = [one.diagnostics for one in rounds if one.diagnostics is not None]
    if divergences := sum(each.divergences for each in diagnosed):
        warn(
            "divergences",
            f"{divergences:,} transitions diverged over the {simulations:,} fits. The verdict "
            "shows whether that biased the draws.",
            ConvergenceWarning,
        )
    frame = pd.DataFrame(ranks)
    reliability = _reliability(rounds) if name == "dirichlet" else None
    return Calibration(
        name,
        method if isinstance(method, str) else "your function",
        sampling.seed,
        false_alarm,
        frame,
        _tests(frame, reliability, false_alarm),
        None if reliability is None else reliability.drop(columns="p_value"),
        divergences,
        sum(not each.passed for each in diagnosed),
    )


def _simulator(
    model: Any, method: str | Callable[..., Any], data: Any, settings: Mapping[str, Any]
) -> tuple[Callable[[Sampling], Simulation], bool]:
    """What runs one round, and whether it takes the package's own path for that model."""
    if isinstance(model, str) and arguments.choice("model", model, MODELS) != "dirichlet":
        model, usual = FAMILIES[model]
        data = usual if data is None else data
    if data is not None and not isinstance(model, Family):
        raise InputError("data gives the size and design of a family's data. Leave it out.")
    is_ours = callable(method) or method in ("mcmc", "direct")
    if isinstance(model, str) or (isinstance(model, Family) and is_ours):
        if unknown := set(settings) - ({"tune", "target_accept"} if method == "mcmc" else set()):
            raise InputError(f"This method has no setting {unknown.pop()!r}. Leave it out.")
        if isinstance(model, Family):
            return partial(simulate_family, model, design_for(model, data), method=method), True
        if not callable(method):
            arguments.choice("method", method, ("mcmc", "direct"))
        return partial(simulate_dirichlet, method=method), True

    import pymc as pm

    if isinstance(model, Family):
        model = model.model(**design_for(model, data), form="textbook")
    if not isinstance(model, pm.Model):
        kind = type(model).__name__
        raise InputError(f"model must be a name, a conjugate family or a pm.Model, not a {kind}.")
    if method == "direct":
        raise InputError("A pm.Model has no direct draws. Use 'mcmc', or name another sampler.")
    return ModelSimulator(model, "nuts" if method == "mcmc" else method, settings), False


def _ranks(one: Simulation, rng: np.random.Generator) -> dict[str, float]:
    """Among draws so far apart that they are independent, even from a slow sampler."""
    total = len(next(iter(one.quantities.values()))) - 1
    ess = total if one.diagnostics is None else one.diagnostics.least_ess
    step = int(np.clip(2 * total / ess, THINNING, max(total / _FEWEST_KEPT, THINNING)))
    return {name: rank(x[0], x[1::step], rng) for name, x in one.quantities.items()}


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
        f"draw in {THINNING} or more; seed {result.random_seed}."
    )
    blocks: list[Block] = [Paragraph(result.model, "Model"), Paragraph(run, "Run")]
    if result.method == "mcmc" or result.flagged_fits:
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
