"""The loss-vector Dirichlet posterior. Without a prior it is Rubin's Bayesian bootstrap."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from ab_pymc.agnostic.models.cells import Cells, Weights, cell_of_each_example, is_proper
from ab_pymc.agnostic.models.posterior import Chains, Draws, Posterior
from ab_pymc.agnostic.models.weights import (
    RiskMap,
    TiledWeights,
    dirichlet_weights,
    tile_edges,
    weighed,
)
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.inference.modelling import Groups, as_datatree, refuse_if_too_large, with_reasons
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import Dataset, DataTree

_DIMS = {
    **{name: ["cell"] for name in ("g", "q", "prior_mass", "counts_data", "cell_stratum")},
    "risk": ["predictor"],
    "outcome": ["example"],
    "cell_values": ["cell", "predictor"],
}


class DirichletPosterior(Posterior):
    """q ~ Dirichlet(prior mass + ess_ratio x counts) over the cells; the risks are its means."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._weighed, self.cells, self._risks = weighed(problem)
        self.free_variables = len(self.cells)
        self._masses = self.cells.all_prior + problem.ess_ratio * self.cells.all_counts
        # Any rate gives the same q. This one makes predicted counts total the number of examples.
        self._rate = problem.prior_strength / problem.examples

    def draw(self, sampling: Sampling) -> Draws:
        return self._draw(sampling, lambda weights, rows: weights)

    def _draw(self, sampling: Sampling, seen: Callable[[Any, slice], Any]) -> Draws:
        """Direct draws, whose weights pass through ``seen``."""
        edges = tile_edges(self.cells, self._least_mass)
        if edges is None or not isinstance(self._risks, RiskMap):
            return self._risks.draw(
                lambda rng, at: seen(self.direct_weights(rng, at), at), sampling
            )

        def tiled(rng: np.random.Generator, rows: slice) -> Any:
            return seen(TiledWeights.of(rng, self._masses, edges, rows.stop - rows.start), rows)

        return self._risks.draw(tiled, sampling, tiled=True)

    @cached_property
    def _least_mass(self) -> float:
        """The least that can decide a draw. The strata's small priors decide together."""
        if self.cells.strata is None:
            return self._masses.min()
        return min(self.problem.ess_ratio, self.problem.prior_strength / 2 or 1)

    def direct_weights(self, rng: np.random.Generator, rows: slice) -> Weights:
        """Independent draws of the weights on the cells."""
        return dirichlet_weights(rng, self._masses, rows.stop - rows.start, self._least_mass)

    def sampled_weights(self, sampling: Sampling) -> tuple[Floats, Dataset]:
        """By NUTS: their logarithms, which keep what would round to 0, and the run's statistics."""
        model = self.model()
        target_accept = 0.95 if self._masses.min() < 1 else 0.8  # small masses have long tails
        trace = sample_nuts(model, sampling, {"g": model["g"].log()}, target_accept=target_accept)
        return trace["posterior"]["g"].to_numpy(), trace["sample_stats"].to_dataset()

    def model(self, *, frozen: bool = False) -> pm.Model:
        from ab_pymc.agnostic.models.dirichlet_pymc import gamma_model

        return gamma_model(
            self.problem, self.cells, self._rate, self._weighed is self.problem, frozen
        )

    def weights_model(self) -> pm.Model:
        """The model without the risks, for another question of the same weights."""
        from ab_pymc.agnostic.models.dirichlet_pymc import gamma_model

        return gamma_model(self.problem, self.cells, self._rate, with_risk=False)

    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        draws, log_g, statistics = self._sample_log_g(sampling)
        if self.cells.strata is None:  # q is written over log g, which can be the largest array
            log_g -= log_g.max(axis=-1, keepdims=True)
            q = np.exp(log_g, out=log_g)
            q /= q.sum(axis=-1, keepdims=True)
        else:
            q = np.exp(self.cells.log_q(log_g))
        cells = statistics[[]].assign(q=(("chain", "draw", "cell"), q))
        return draws, Chains(statistics, cells)

    def rounding(self, risk: Floats, column: int) -> Floats:
        return self._risks.rounding(risk, column)

    def _sample_log_g(self, sampling: Sampling) -> tuple[Draws, Floats, Dataset]:
        log_g, statistics = self.sampled_weights(sampling)
        flat = log_g.reshape(sampling.total, -1)
        # The model's own risk, in the one form that tells a tie from a tiny difference.
        draws = self._risks.draw(lambda _, rows: Weights.from_logs(flat[rows]), sampling)
        return draws, log_g, statistics

    def _draw_log_g(self, masses: Floats, rate: float, sampling: Sampling) -> tuple[Draws, Floats]:
        """As :meth:`draw`, keeping g ~ Gamma(masses, rate). Its total is independent of q."""
        logs = np.empty((sampling.total, len(masses)))

        def kept(weights: Weights, rows: slice) -> Weights:
            logs[rows] = (
                np.log(weights.linear.clip(1e-300)) if weights.logs is None else weights.logs
            )
            return weights

        def of_the_prior(rng: np.random.Generator, rows: slice) -> Weights:
            return kept(dirichlet_weights(rng, masses, rows.stop - rows.start), rows)

        is_posterior = masses is self._masses
        draws = (
            self._draw(sampling, kept) if is_posterior else self._risks.draw(of_the_prior, sampling)
        )
        totals = sampling.rng("totals").gamma(masses.sum(), 1 / rate, (sampling.total, 1))
        log_g = special.log_softmax(logs, axis=1) + np.log(np.maximum(totals, 1e-300))
        return draws, log_g.reshape(sampling.chains, sampling.draws, -1)

    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        problem, cells = self.problem, self.cells
        refuse_if_too_large(sampling.total, problem.examples, "examples", "Ask for fewer draws.")
        prior, outcome, reasons = cells.all_prior, cell_of_each_example(self._weighed), []
        groups: Groups = {
            "observed_data": {"outcome": outcome},
            "constant_data": {
                **self._about_cells(),
                # The model's own data, by which PyMC knows that these draws are its.
                "prior_mass": prior,
                "counts_data": cells.all_counts,
                "prior_rate": np.array(self._rate),
            },
        }
        if method == "mcmc":
            draws, log_g, statistics = self._sample_log_g(sampling)
            groups["sample_stats"] = {str(name): x.to_numpy() for name, x in statistics.items()}
        else:
            draws, log_g = self._draw_log_g(self._masses, self._rate + problem.ess_ratio, sampling)
        groups["posterior"] = self._variables(self.with_runs(draws, sampling), log_g)
        groups["log_prior"] = {"g": (prior - 1) * log_g - self._rate * np.exp(log_g)}
        if is_proper(prior):
            groups["log_prior"]["g"] += prior * np.log(self._rate) - special.gammaln(prior)
            drawn = self._draw_log_g(prior, self._rate, sampling.branch("prior"))
            groups["prior"] = self._variables(*drawn)
        else:
            reasons.append(
                "Some cells have no prior mass, so the prior is improper and cannot be drawn: "
                "prior and prior_predictive are left out."
            )
        if problem.ess_ratio == 1:
            log_q = cells.log_q(log_g)
            groups["log_likelihood"] = {"outcome": log_q[..., outcome]}
            for name in sorted(groups.keys() & {"prior", "posterior"}):
                rng = sampling.rng(name, "predictive")
                groups[f"{name}_predictive"] = _new_examples(groups[name]["q"], outcome, cells, rng)
            reasons += self._doubts_about_loo()
        else:
            reasons.append(self._why_no_data())
        return with_reasons(as_datatree(groups, _DIMS, {"predictor": problem.names}), reasons)

    def _about_cells(self) -> dict[str, np.ndarray]:
        cells = self.cells
        about = {} if cells.strata is None else {"cell_stratum": cells.strata}
        if self._weighed is not self.problem:
            return about
        values = np.full((len(cells), len(self.problem.names)), np.nan)  # merged cells have none
        values[: len(cells.vectors)] = self.problem.sign * cells.vectors + 0.0
        if cells.present is not None:
            values[cells.present == 0] = np.nan
        return {"cell_values": values, **about}

    def _variables(self, draws: Draws, log_g: Floats) -> dict[str, Floats]:
        risk = self.problem.sign * draws.risk.reshape(*log_g.shape[:2], -1) + 0.0
        return {"risk": risk, "q": np.exp(self.cells.log_q(log_g)), "g": np.exp(log_g)}

    def _doubts_about_loo(self) -> list[str]:
        """An example left out scores log((prior mass + count - 1) / (strength + examples - 1))."""
        alone = int(((self.cells.counts == 1) & (self.cells.prior == 0)).sum())
        reason = (
            f"{alone:,} of the examples are alone in a cell without prior mass. Left out, each has "
            "probability 0, so the true leave-one-out score is minus infinity, whatever az.loo "
            "estimates."
        )
        return [reason] if alone else []


def _new_examples(
    q: Floats, outcome: np.ndarray, cells: Cells, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """For each draw of q, a new table with as many examples in each stratum, as their cells."""
    strata = np.zeros(len(cells), dtype=int) if cells.strata is None else cells.strata
    new = np.empty((*q.shape[:2], len(outcome)), dtype=np.int32)
    for stratum in np.unique(strata):
        inside, examples = np.flatnonzero(strata == stratum), strata[outcome] == stratum
        counts = rng.multinomial(examples.sum(), q[..., inside])
        in_order = np.repeat(np.broadcast_to(inside.astype(np.int32), counts.shape), counts.ravel())
        new[..., examples] = rng.permuted(in_order.reshape(*q.shape[:2], -1), axis=-1)
    return {"outcome": new}
