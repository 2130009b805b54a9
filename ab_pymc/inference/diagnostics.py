"""Convergence diagnostics of an MCMC run, and what to do about them, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc.arguments import Floats
from ab_pymc.errors import ConvergenceWarning
from ab_pymc.messages import warn
from ab_pymc.render.blocks import Block, Paragraph

MAX_R_HAT = 1.01
MIN_ESS = 400
_TAILS = (0.05, 0.95)


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """What the chains say about themselves.

    Attributes
    ----------
    table
        ``r_hat``, ``ess_bulk`` and ``ess_tail`` of each quantity.
    divergences
        The number of divergent transitions after tuning.
    """

    table: pd.DataFrame
    divergences: int

    @property
    def problems(self) -> tuple[str, ...]:
        """One sentence for each symptom, with its remedy."""
        found = []
        if self.divergences:
            found.append(
                f"{self.divergences:,} transitions diverged, so the draws may miss part of the "
                "posterior. More draws will not cure that: see whether the check passes, or use "
                "a route without MCMC where there is one (method 'direct')."
            )
        r_hat, ess = self.table["r_hat"], self.table[["ess_bulk", "ess_tail"]].min(axis=1)
        if r_hat.hasnans:
            found.append(
                f"Some draws of {r_hat.isna().idxmax()} are NaN or infinite, so none can be "
                "trusted. Look for an overflow in the model, or rescale the data."
            )
        if r_hat.max() > MAX_R_HAT:
            found.append(
                f"The chains disagree about {r_hat.idxmax()} (R-hat {r_hat.max():.3f}; it should "
                f"be at most {MAX_R_HAT}). Raise draws."
            )
        if ess.min() < MIN_ESS:
            found.append(
                f"The draws of {ess.idxmin()} are worth only {ess.min():.0f} independent ones "
                f"(at least {MIN_ESS} are needed for a reliable answer). Raise draws."
            )
        return tuple(found)

    @property
    def passed(self) -> bool:
        """Whether the diagnostics found no problem."""
        return not self.problems

    @property
    def least_ess(self) -> float:
        """The smallest bulk or tail effective sample size of any quantity; 1 if any is unknown."""
        return float(self.table[["ess_bulk", "ess_tail"]].fillna(1).to_numpy().min())

    def warn(self) -> None:
        """Raise a :class:`ConvergenceWarning` for each problem."""
        for problem in self.problems:
            warn("convergence", problem, ConvergenceWarning)

    def __repr__(self) -> str:
        return (
            f"{self.divergences:,} divergences, R-hat at most {self.table['r_hat'].max():.3f}, "
            f"ESS at least {self.table['ess_bulk'].min():,.0f} (bulk) "
            f"and {self.table['ess_tail'].min():,.0f} (tail)"
        )


def diagnose(draws: Mapping[str, ArrayLike], diverging: ArrayLike) -> Diagnostics:
    """Diagnose named (chain, draw) arrays, given the sampler's divergence flags."""
    rows = {name: _diagnose_one(np.asarray(values, dtype=float)) for name, values in draws.items()}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess_bulk", "ess_tail"])
    return Diagnostics(table, int(np.sum(np.asarray(diverging))))


def effective_draws(values: ArrayLike) -> float:
    """How many independent draws would estimate the mean of a (chain, draw) array as well."""
    from arviz_stats.base import array_stats

    values = np.asarray(values, dtype=float)
    if not np.isfinite(values).all():
        return np.nan
    if np.ptp(values) == 0:
        return float(values.size)
    return float(array_stats.ess(_rescaled(values), method="mean"))


def _diagnose_one(values: Floats) -> tuple[float, float, float]:
    from arviz_stats.base import array_stats

    if not np.isfinite(values).all():
        return np.nan, np.nan, np.nan
    if np.ptp(values) == 0:  # nothing to converge to, so nothing has failed
        return 1.0, values.size, values.size
    values = _rescaled(values)
    half = values.shape[1] // 2
    chains = values if len(values) > 1 else values[0, : 2 * half].reshape(2, half)
    # Chains that never move have no variance within, and R-hat divides by it.
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = float(array_stats.rhat(chains))
    stuck = bool((np.ptp(chains, axis=1) == 0).all())
    return (
        np.inf if stuck else float(np.nan_to_num(r_hat, nan=1.0)),
        float(array_stats.ess(values, method="bulk")),
        float(array_stats.ess(values, method="tail", prob=_TAILS)),
    )


def _rescaled(values: Floats) -> Floats:
    # ArviZ takes anything that spans less than 1e-15 for a constant.
    return (values - np.median(values)) / np.ptp(values)


def diagnostics_blocks(diagnostics: Diagnostics | None) -> list[Block]:
    """One labelled line on the chains, and one for each problem."""
    if diagnostics is None:
        return []
    problems = [Paragraph(problem, "Warning", "bad") for problem in diagnostics.problems]
    return [Paragraph(f"{diagnostics}.", "Chains"), *problems]


def diagnostics_json(diagnostics: Diagnostics | None) -> dict[str, Any] | None:
    """The worst value of each diagnostic, for ``--json``."""
    if diagnostics is None:
        return None
    return {
        "passed": diagnostics.passed,
        "divergences": diagnostics.divergences,
        "r_hat": diagnostics.table["r_hat"].max(),
        "ess_bulk": diagnostics.table["ess_bulk"].min(),
        "ess_tail": diagnostics.table["ess_tail"].min(),
    }
