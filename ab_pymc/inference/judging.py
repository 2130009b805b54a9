"""What a check of someone else's draws adds: their true worth, and what may have gone wrong."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.arguments import Floats
from ab_pymc.inference.agreement import POWER, Agreement, Check, Panel
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.given import GivenDraws
from ab_pymc.wording import counted

# A slip in words, and the check of the same draws against the distribution that it would give.
type Slip = tuple[str, Callable[[], Check]]

PRIOR_LEFT_OUT = "The prior was left out."
DATA_TWICE = "The data were counted twice."
NO_JACOBIAN = "The Jacobian of a transform (log, logit or softmax) was forgotten."
MOST_PANELS = 6
# Beyond this the chains describe different distributions, and no error estimate holds.
HOPELESS_R_HAT = 1.1
_OF_MARGINALS = ["mean", "variance", "quantile", "support"]


def without_copies(given: GivenDraws) -> tuple[GivenDraws, list[str]]:
    """Chains that were run with one seed would count several times over."""
    chains = given.shape[0]
    rows = np.hstack([values.reshape(chains, -1) for values in given.variables.values()])
    kept = sorted({row.tobytes(): at for at, row in enumerate(rows)}.values())
    if len(kept) == chains:
        return given, []
    note = f"{counted(chains - len(kept), 'chain')} only repeated another, and did not count."
    variables = {name: values[kept] for name, values in given.variables.items()}
    return replace(given, variables=variables), [f"{note} Give each chain its own seed."]


def agreement_for(
    given: GivenDraws, quantities: Mapping[str, Floats], *, continuous: bool = True
) -> Agreement:
    """As for our own chains. But resampling repeats draws far apart, which no ESS can see."""
    diagnostics = diagnose(quantities, False if given.diverging is None else given.diverging > 0)
    return Agreement(
        diagnostics, min(map(_distinct, quantities.values())) if continuous else np.inf
    )


def explained(
    check: Check,
    given: GivenDraws,
    notes: Iterable[str],
    slips: Iterable[Slip],
    panels: Mapping[str, Panel],
) -> Check:
    """The verdict, with what was judged, how finely, and the slips that fit a failure."""
    assert check.diagnostics is not None
    r_hat, obstacle = check.diagnostics.table["r_hat"], None
    if r_hat.max() > HOPELESS_R_HAT:
        obstacle = f"the chains disagree about {r_hat.idxmax()} (R-hat {r_hat.max():.2f})"
    check = replace(check, obstacle=obstacle, _panels=dict(panels))
    found = []
    if not check.table["passed"].all() and obstacle is None:
        found = [words for words, judge in slips if judge().passed] + _shape_of_failure(check.table)
    told = [_what_was_given(check, given), *notes, *_how_finely(check), *check.notes]
    return replace(check, slips=tuple(dict.fromkeys(found)), notes=tuple(told))


def _distinct(values: Floats) -> float:
    """Kish's count of the draws, if equal ones are one. Many true draws do round to 0 or to 1."""
    _, times = np.unique(values[(values != 0) & (values != 1)], return_counts=True)
    return (
        values.size**2 / ((times**2).sum() + values.size - times.sum())
        if np.ptp(values)
        else np.inf
    )


def _what_was_given(check: Check, given: GivenDraws) -> str:
    assert check.diagnostics is not None
    chains, draws = given.shape
    divergences = counted(check.diagnostics.divergences, "divergence")
    return (
        f"The draws are {counted(chains, 'chain')} of {draws:,}, worth at least "
        f"{check.effective_draws:,.0f} independent ones, with R-hat at most "
        f"{check.diagnostics.table['r_hat'].max():.3f} and "
        f"{'no sampler statistics' if given.diverging is None else divergences}."
    )


def _how_finely(check: Check) -> list[str]:
    if not check.passed:
        return []
    shares = check.table.loc[check.table["kind"] == "quantile", "mcse"].max()
    errors = [f"{(check.limit + POWER) * shares:.2g} in the probability below a quantile"]
    if (check.table["kind"] == "mean").any():
        errors.insert(0, f"{check.smallest_error:.2g} posterior standard deviations in a mean")
    return [
        f"The smallest error that would have been caught, nine times in ten, is "
        f"{', or '.join(errors)}. Four times the draws would halve that."
    ]


def _shape_of_failure(table: pd.DataFrame) -> list[str]:
    failed = table[~table["passed"]]
    if not failed["kind"].isin(_OF_MARGINALS).any():
        return ["Each quantity is right alone, but not their dependence, as if drawn separately."]
    variances = failed[failed["kind"] == "variance"]
    widths = np.sqrt(variances["estimate"] / variances["reference"])
    if (widths < 1).any():
        return [f"The draws are too narrow: {widths.min():.2g} times the exact spread."]
    if np.isfinite(widths).any() and not (failed["kind"] == "mean").any():
        return [f"The draws are too wide: {widths.max():.2g} times the exact spread."]
    return []
