"""The check of a comparison: its draws against closed forms, fresh draws and both bootstraps.

Every number that is judged against comes from ``exact``, and so from the table's raw rows.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, starmap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ab_pymc import reference
from ab_pymc.agnostic.exact.composite import PooledReference, RunsReference
from ab_pymc.agnostic.models.posterior import Draws, draw_in_blocks
from ab_pymc.agnostic.models.spread import has_spread
from ab_pymc.agnostic.problem import EPSILON, PRIOR_STRENGTH, Problem, are_at
from ab_pymc.agnostic.ranks import Wins
from ab_pymc.agnostic.run import Run, posterior_of
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference import external
from ab_pymc.inference.check import Check, Panel, check_draws
from ab_pymc.inference.external import AnyDraws, ExternalDraws, LikelyCause, VarNames
from ab_pymc.inference.judge import Direct, Mean, Probability, Quantity, Reference
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import option

# All pairs among this many leaders are compared, and every other predictor with the first. The
# work then grows with the number of predictors, not with its square.
_LEADERS = 10
_LEVELS = (0.05, 0.5, 0.95)
_BOOTSTRAPS = {"Rubin": "dirichlet", "Efron": "bootstrap"}
# Past this many examples x draws the bootstraps, which are only shown, get one chain's draws.
_MOST_BOOTSTRAP_WORK = 1e9
_ONLY_THE_SAMPLER = "This check is about the sampler. It cannot show that the model fits the data."

_MOST_FRESH_VALUES = 4e6  # in each chain of the fresh draws that stand in for a formula


@dataclass(frozen=True, eq=False)
class _Fresh:
    """How often events happened in fresh draws: along a first axis, surely and possibly.

    The two differ only where rounding hides the outcome. ``sample_size`` is an effective one.
    """

    best: Floats
    below: Floats
    beats: Floats
    sample_size: int


class _Judged(NamedTuple):
    """The draws as the reference reads them. ``risk`` is the very array that the user sees."""

    run: Run
    risk: Floats
    best: Wins


def check_run(
    run: Run, risk: Floats, ends: Iterable[Quantity], false_alarm: float, progressbar: bool
) -> Check:
    """Check ``run``, whose draws the user sees as ``risk``. ``ends`` come from ``reported``."""
    sampling = replace(run.sampling, progressbar=progressbar)
    draws = _Judged(run, risk, Wins(run.regret))
    reference = _reference(draws, sampling)
    reference = reference._replace(quantities=[*reference.quantities, *ends])
    check = check_draws(reference, draws, run.diagnostics, false_alarm)
    fresh = check.table.loc[check.table["kind"] == "Pr(best)", "reference"].to_numpy()
    beside = _beside(run, fresh, sampling)
    notes = (*check.notes, _ONLY_THE_SAMPLER, _explain_bootstraps(run.problem, beside))
    return replace(check, beside=beside.iloc[run.ranking], notes=notes)


def _reference(draws: _Judged, sampling: Sampling, epsilon: float | None = None) -> Reference:
    """Formulas where there are any, and fresh draws elsewhere. ``draws`` only choose the cuts.

    ``epsilon`` is the precision of draws that someone else made. Those may have the right moments
    in another shape, so their quantiles are always compared.
    """
    run, names, exact = draws.run, draws.run.names, draws.run.exact
    # Chosen by the data alone: pairs chosen by these draws would be biased towards their errors.
    order = [int(column) for column in run.problem.column_order]
    pairs = [*combinations(order[:_LEADERS], 2), *((order[0], j) for j in order[_LEADERS:])]
    mean = exact.mean() if exact.moments_settle else None
    levels = _LEVELS if mean is None or epsilon else ()
    cuts = np.quantile(draws.risk, levels, axis=(0, 1)) if levels else np.empty((0, len(names)))
    fresh = _fresh(run, sampling.branch("check"), cuts, [] if exact.has_pairs else pairs, epsilon)
    source = "direct draws"
    if run.problem.model == "pooled":
        source = "NUTS" if _needs_nuts(run, epsilon) else "Gibbs steps"

    def drawn(kind: str, name: str, statistic: Any, between: Floats) -> Probability:
        (low, high), size = between, fresh.sample_size
        return Probability(kind, name, statistic, low, upper=high, sample_size=size, source=source)

    found = [] if mean is None else _moments(run, mean, pairs, epsilon or EPSILON)
    for j, k in np.ndindex(len(names), len(levels)):
        name, level = f"{_LEVELS[k]:.0%} of {names[j]}", _LEVELS[k]
        found.append(drawn("quantile", name, partial(_below, j, cuts[k, j]), fresh.below[:, k, j]))
        if run.problem.model != "t" and (cut := exact.quantile(j, level)) is not None:
            below = partial(_below, j, cut)
            found.append(Probability("quantile", name, below, level, source="Beta law"))
    for k, (i, j) in enumerate(pairs):
        name, beats = f"{names[i]} beats {names[j]}", partial(_beats, i, j)
        if exact.has_pairs:
            tied = partial(_tied, i, j)
            found.append(Probability("pair", name, beats, exact.pair(i, j).first, undecided=tied))
        else:
            found.append(drawn("pair", name, beats, fresh.beats[:, k]))
    for j, name in enumerate(names):
        found.append(drawn("Pr(best)", name, partial(_share, j), fresh.best[:, j]))
    if mean is not None:
        return Reference(found)
    return Reference(
        found, [f"{exact.why_no_moments} Quantiles of the risks were compared instead."]
    )


def _below(j: int, cut: Any, draws: _Judged) -> Any:
    return draws.risk[..., j] <= cut


def _beats(i: int, j: int, draws: _Judged) -> Any:
    return draws.run.beats(i, j)


def _tied(i: int, j: int, draws: _Judged) -> Any:
    return ~(draws.run.beats(i, j) | draws.run.beats(j, i))


def _share(j: int, draws: _Judged) -> Floats:
    return draws.best.shares(j)


def _fresh(
    run: Run, sampling: Sampling, cuts: Floats, pairs: list[tuple[int, int]], epsilon: float | None
) -> _Fresh:
    """From draws made a chain at a time, so that they are never all held."""
    exact, values, tallies = run.exact, run.problem.table.values, []
    if run.problem.metric is not None:
        values = run.risk[0, :100]
    elif run.problem.table._is_ragged:
        values = np.where(np.isnan(values), np.nanmean(values, axis=0), values)
    chains, sample_size = _fresh_chains(run, sampling, epsilon)
    epsilon = epsilon or EPSILON
    # A fresh risk is the best of each row plus what lies behind it, so it rounds at that scale.
    scales = 1e-12 * np.ptp(values, axis=0) + 64 * EPSILON * np.abs(values[0])
    margin = scales + scales[run.problem.column_order[0]]
    blur = margin + 8 * epsilon * np.abs(values).max(axis=0) * (epsilon > EPSILON)
    for draws in chains:
        risk, regret, settled = draws.risk, draws.regret, exact.is_settled(draws.regret)
        best = (
            settled.mean() * reference.prob_best(regret[settled]) if settled.any() else 0 * margin
        )
        tallies.append(
            (
                [best, best + (regret[~settled] == 0).sum(axis=0) / len(regret)],
                [[(risk <= cut + gap).mean(axis=0) for cut in cuts] for gap in (-blur, blur)],
                [
                    [
                        (regret[:, j] - regret[:, i] > margin[i] + margin[j]).mean()
                        for i, j in pairs
                    ],
                    [_may_beat(regret[:, i], regret[:, j], settled).mean() for i, j in pairs],
                ],
            )
        )
    best, below, beats = (np.mean(each, axis=0) for each in zip(*tallies, strict=True))
    return _Fresh(best, below, beats, sample_size)


def _may_beat(ours: Floats, theirs: Floats, settled: Any) -> Any:
    """A tie for the best that is not settled may hide a lead too small for fresh draws to show."""
    return (theirs - ours > 1e-11 * theirs) | (~settled & (ours == 0))


def _needs_nuts(run: Run, epsilon: float | None) -> bool:
    """The pooled model's direct draws are Gibbs steps, which cannot be their own check."""
    return run.problem.model == "pooled" and run.method == "direct" and epsilon is None


def _fresh_chains(
    run: Run, sampling: Sampling, epsilon: float | None
) -> tuple[Iterable[Draws], int]:
    exact = run.exact
    if isinstance(exact, PooledReference | RunsReference) and _needs_nuts(run, epsilon):
        draws, sample_size = exact.by_nuts(sampling)
        return [draws], sample_size
    chains = (
        draw_in_blocks(
            lambda rng, rows: Draws(*exact.fresh_draws(rng, rows.stop - rows.start)),
            replace(sampling.branch(chain), chains=1),
            predictors=len(run.names),
            width=exact.width,
            costly=exact.is_costly,
        )
        for chain in range(sampling.chains)
    )
    return chains, sampling.total


def _moments(
    run: Run, mean: Floats, pairs: list[tuple[int, int]], epsilon: float
) -> list[Quantity]:
    exact, names = run.exact, run.names
    columns = range(len(names))
    sd = np.sqrt([exact.covariance([j], [j]).item() for j in columns])
    rounding = 8 * epsilon * (np.abs(mean) + sd) + [run.rounding(mean[j], j) for j in columns]

    def first(j: int) -> Mean:
        return Mean(
            "mean", names[j], lambda d: d.risk[..., j], mean[j], sd=sd[j], tolerance=rounding[j]
        )

    def second(i: int, j: int) -> Mean:
        covariance = exact.covariance([i], [j]).item()
        return Mean(
            "variance" if i == j else "covariance",
            names[i] if i == j else f"{names[i]}, {names[j]}",
            lambda d: (d.risk[..., i] - mean[i]) * (d.risk[..., j] - mean[j]),
            covariance,
            sd=np.sqrt(max(exact.fourth_moment(i, j) - covariance**2, 0)),
            tolerance=rounding[i] * sd[j] + rounding[j] * sd[i] + rounding[i] * rounding[j],
        )

    return [*map(first, columns), *map(second, columns, columns), *starmap(second, pairs)]


def _beside(run: Run, fresh: Floats, sampling: Sampling) -> pd.DataFrame:
    """Pr(best) by each route. The bootstraps are only shown, so they may share the run's steps."""
    problem = run.problem
    beside = {"MCMC" if run.chains else "this run": run.prob_best, "direct": fresh}
    is_slow = run.exact.is_costly or problem.examples * sampling.total > _MOST_BOOTSTRAP_WORK
    chains = 1 if is_slow else sampling.chains
    for title, model in _BOOTSTRAPS.items():
        if model == problem.model and not (problem.prior_strength or has_spread(problem)):
            beside[title] = fresh
            continue
        plain = replace(problem, model=model, prior_strength=0.0, prior_spread=None)
        parts = (replace(sampling.branch(title, chain), chains=1) for chain in range(chains))
        # A resample may leave out all of a predictor's results, or a class that a function needs.
        with suppress(InputError):
            posterior = posterior_of(plain)
            beside[title] = np.mean([Run.of(posterior, part).prob_best for part in parts], axis=0)
    return pd.DataFrame(beside, index=pd.Index(run.names, name="Pr(best)"))


def _explain_bootstraps(problem: Problem, beside: pd.DataFrame) -> str:
    gaps = beside.filter(_BOOTSTRAPS).sub(beside["direct"], axis=0).abs().max()
    sizes = " and ".join(f"{gap:.3f} ({title}'s)" for title, gap in gaps.items())
    causes = []
    if problem.model == "t":
        causes.append("the t model takes rows to be normal and has a prior")
    elif problem.model == "pooled":
        causes.append("neither pools the predictors")
    elif problem.prior_strength:
        causes.append(f"neither has the prior's {problem.prior_strength:g} imaginary examples")
    elif has_spread(problem):
        causes.append("neither has the two imaginary examples")
    causes.append(f"Efron's resamples whole {problem.unit}s where Rubin's weights them smoothly")
    return (
        f"The bootstraps are shown, not judged. They differ from the direct draws by up to "
        f"{sizes}. A gap is expected, and fades as {problem.unit}s are added: "
        f"{', and '.join(causes)}."
    )


def check_external(
    run: Run, idata: AnyDraws, var_names: VarNames, false_alarm: float, progressbar: bool
) -> Check:
    """Judge anyone's draws of the risks by the problem of ``run``, whose own draws play no part."""
    problem, names = run.problem, run.names
    theirs = ExternalDraws.of(idata, {"risk": [names]}, var_names).for_judging()
    risk, epsilon = theirs.variables["risk"], theirs.epsilon
    # Enough fresh draws that their own error hardly matters beside that of the external ones.
    draws = max(min(risk[..., 0].size, int(_MOST_FRESH_VALUES / len(names))), DRAWS)
    sampling = Sampling(draws, CHAINS, run.sampling.branch("given").seed, progressbar)
    columns = dict(zip(names, np.moveaxis(risk, -1, 0), strict=True))

    def against(problem: Problem, risk: Floats) -> tuple[Reference, _Judged]:
        posterior = posterior_of(problem)

        def read(given: dict[str, Floats]) -> _Judged:
            regret = _regret(problem, given["risk"], epsilon)
            own = Run(posterior, sampling, given["risk"], regret)
            return _Judged(own, given["risk"], Wins(regret))

        def draw(size: int) -> dict[str, Floats]:
            more = replace(sampling.branch("rounded"), draws=size // sampling.chains)
            chains, _ = _fresh_chains(judged.run, more, epsilon)
            return {"risk": np.stack([each.risk for each in chains])}

        judged = read({"risk": risk})
        return _reference(judged, sampling, epsilon)._replace(direct=Direct(draw, read)), judged

    def causes() -> Iterator[LikelyCause]:
        for words, mistaken in _mistakes(problem):
            yield words, *against(mistaken, risk)
        if problem.bounds and problem.metric is None:
            flipped = theirs.digits.round({"risk": np.sum(problem.bounds) - risk})["risk"]
            yield "Losses were taken for scores, or the reverse.", *against(problem, flipped)

    check = theirs.check(
        *against(problem, risk),
        false_alarm,
        scalars=columns,
        causes=causes(),
        continuous=problem.model != "bootstrap",
    )
    return replace(check, _panels=_panels(run, check, columns, sampling))


def _regret(problem: Problem, risk: Floats, epsilon: float) -> Floats:
    """Without a prior there are true ties, which another program's rounding may have parted."""
    losses = problem.sign * risk
    regret = losses - losses.min(axis=-1, keepdims=True)
    return np.where(regret <= 16 * epsilon * np.abs(risk), 0.0, regret)


def _mistakes(problem: Problem) -> Iterator[tuple[str, Problem]]:
    """Common mistakes, each with the problem that it solves instead."""
    yield external.DATA_TWICE, replace(problem, ess_ratio=2 * problem.ess_ratio)
    if problem.ess_ratio != 1:
        yield "ess_ratio was left out.", replace(problem, ess_ratio=1.0)
    if has_spread(problem):
        words = f"{external.PRIOR_LEFT_OUT} Draws without one are judged with"
        yield f"{words} {option('prior_strength', 0)}.", replace(problem, prior_spread=None)
    strength, cells = problem.prior_strength, 2.0 ** min(len(problem.names), 64)
    if problem.model != "dirichlet" or not strength:
        return
    problem = replace(problem, prior_spread=None)  # or it would stand in for the prior left out
    yield external.PRIOR_LEFT_OUT, replace(problem, prior_strength=0.0)
    if not (problem.bounds and are_at(problem.table.values, problem.bounds)):
        return
    if strength >= cells:  # softmax without its Jacobian takes one from the mass of every cell
        yield external.NO_JACOBIAN, replace(problem, prior_strength=strength - cells)
    if strength != cells <= 64 * PRIOR_STRENGTH:
        words = "The prior was left flat: one imaginary example in every cell."
        yield words, replace(problem, prior_strength=cells)


def _panels(
    run: Run, check: Check, columns: dict[str, Floats], sampling: Sampling
) -> dict[str, Panel]:
    """The predictors whose means are furthest off, or else the leaders."""
    from scipy import stats  # which is slow to load

    off = check.table[(check.table["kind"] == "mean") & ~check.table["passed"]]
    names = [*off.sort_values("z", key=abs, ascending=False)["quantity"]]
    names += [run.names[column] for column in run.problem.column_order]
    varying = [name for name in dict.fromkeys(names) if np.ptp(columns[name])]
    panels, fresh = {}, None
    for name in varying[: external.MOST_PANELS]:
        column = run.names.index(name)
        if (exact := run.exact.marginal(column)) is not None:
            panels[name] = Panel(columns[name], exact)
            continue
        if fresh is None:
            fresh = Run.of(run.posterior, replace(sampling.branch("plot"), draws=DRAWS)).risk
        histogram = stats.rv_histogram(np.histogram(fresh[..., column], 200), density=False)
        panels[name] = Panel(columns[name], histogram, "direct draws")
    return panels
