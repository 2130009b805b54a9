"""What the table itself decides, where the user has not: blocks, the discount and the prior.

``Problem.of`` is the paper's model. On few, related or unequal examples its 95% statements fail,
and each step here mends one such case. A table that has none of them is left as it is.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ab_pymc.agnostic.order import MEMORIES_IN_BLOCK, in_chosen_blocks
from ab_pymc.agnostic.problem import (
    LEAST_RATIO,
    LEAST_VARIANCE_KEPT,
    PRIOR_STRENGTH,
    Problem,
    are_at,
    on_its_own,
    without_strata,
)
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.wording import counted

IN_BLOCKS = "in_blocks"  # stands among the stated settings if the groups are blocks of a series
FEW_GROUPS = 5
_FEW_FOR_BOOTSTRAP = 30
_FEW_DEGREES = 8
_EVEN = 0.75  # Kish's number of groups, over their plain number
_LIGHTEST_PRIOR = 0.25
_FAR = 1.5  # standard errors. The uniform prior moves an error rate of 0 by 1.4
_WIDE = 3.0  # times the data's own standard error


def with_defaults(problem: Problem, stated: Collection[str]) -> Problem:
    """The problem with each setting that is not among those ``stated`` chosen from its table."""
    if problem.table.groups is None and not {"blocks", "ess_ratio"} & set(stated):
        problem = replace(problem, table=in_chosen_blocks(problem))
        problem = problem.weighed(None, problem.strata_weights)
    if "prior_strength" not in stated:
        problem = _with_light_prior(problem, "prior_size" in stated)
    return for_few_examples(problem, stated)


def for_few_examples(problem: Problem, stated: Collection[str]) -> Problem:
    """With the imaginary examples, or else the discount, that make intervals wide enough."""
    is_free = problem.model == "dirichlet" and "prior_strength" not in stated
    may_spread = is_free and problem.metric is None and "prior_spread" not in stated
    is_plain = problem.grouping is None or problem.grouping.are_repeats
    if may_spread and (is_plain or "ess_ratio" not in stated):
        problem = replace(problem, prior_spread=0.0)
        fewest = int(problem.answered.sum(axis=0).min())
        if is_plain and not problem.prior_strength and fewest < _FEW_FOR_BOOTSTRAP:
            problem = replace(problem, prior_spread=_spread(fewest))
    if "ess_ratio" in stated or problem.model == "bootstrap":
        return problem
    if is_free and problem.metric is not None:
        rows = 1.0 if problem.grouping is None else problem.grouping.independent_rows()
        ratio = problem.ess_ratio * problem.metric.discount(problem.table, rows)
        problem = replace(problem, ess_ratio=float(f"{ratio:.3g}"))
    if problem.stratum_codes is not None:
        problem = _for_small_strata(problem, stated)
        if may_spread and problem.stratum_codes is not None and not problem.prior_spread:
            degrees = _degrees(problem)
            problem = replace(problem, prior_spread=_spread(degrees + 1) * (degrees < _FEW_DEGREES))
        return problem
    if problem.grouping is None or is_plain:
        return problem
    sizes, effective = problem.grouping.thinnest.sizes, problem.grouping.thinnest.effective
    is_even = sizes.sum() ** 2 / (sizes @ sizes) >= _EVEN * len(sizes)
    if may_spread and problem.ess_ratio < 1 and (len(sizes) < FEW_GROUPS or not is_even):
        # The discount reaches no further than the groups' own means, and favours small groups.
        size = problem.prior_size if "prior_size" in stated else None
        problem = problem.weighed(1.0, problem.strata_weights, size)
        return replace(problem, prior_spread=_spread(effective))
    if is_free and len(sizes) < FEW_GROUPS:
        raise InputError(
            f"There are only {len(sizes)} groups, which cannot show how much a metric varies "
            "between groups. Give at least five. If they are fixed parts of the benchmark, and no "
            f"sample of others like them, give them as {option('strata')}."
        )
    return problem


def with_rows(problem: Problem, rows: NDArray[np.intp], stated: Collection[str]) -> Problem:
    """The problem of these rows alone, under the same ``stated`` settings, even if they are one.

    Rows that are all in one group count as independent, since the question is then about it. That
    is not so of a series. A stretch of too few blocks is discounted instead, by twice its memory.
    """
    table = problem.table._part(rows)
    if IN_BLOCKS in stated and len(np.unique(table.groups)) < FEW_GROUPS:  # type: ignore[arg-type]
        block = np.bincount(problem.group_codes).max()  # type: ignore[arg-type]
        ratio = float(f"{min(MEMORIES_IN_BLOCK / block, 1) / 2:.2g}")
        problem, table = replace(problem, ess_ratio=ratio), table._part(groups=None)
        stated = {*stated, "ess_ratio"}
    for name in ("groups", "strata"):
        labels = getattr(table, name)
        if labels is not None and (labels == labels[0]).all():
            table = table._part(**{name: None})
    weights = "proportional" if table.strata is None else problem.strata_weights
    part = replace(problem, table=table, strata_weights=weights, prior_size=None)
    if isinstance(weights, Mapping):
        weights = dict(zip(part.stratum_names, part.shares, strict=True))
    if "prior_strength" not in stated and problem.prior_strength:  # which may have been lightened
        metric = problem.metric
        strength = PRIOR_STRENGTH if metric is None else metric.prior_strength(table)
        part = replace(part, prior_strength=strength)
    part = part.weighed(problem.ess_ratio if "ess_ratio" in stated else None, weights)
    return with_defaults(part, {*stated, "blocks"})


def _spread(examples: float) -> float:
    """The ``prior_spread`` at which a probability of 0.95 is as hard to reach as by Student's t.

    It solves (m + 2 k^2) / ((m + 2) (m + 3)) = (t / z)^2 / (m - 1), which are the two variances.
    """
    m = max(examples, 2.0)
    widening = (special.stdtrit(m - 1, 0.95) / special.ndtri(0.95)) ** 2
    return float(f"{np.sqrt((widening * (m + 2) * (m + 3) / (m - 1) - m) / 2):.3g}")


def variance_kept(problem: Problem, ess_ratio: float) -> float:
    """The variance that Dirichlet weights within strata give a mean, over what it should have."""
    sizes, squares = problem.answered.clip(1), problem.shares**2
    kept = squares @ ((1 - 1 / sizes) / (ess_ratio * sizes + 1)) / (squares @ (1 / sizes))
    return float(kept.min())


def _degrees(problem: Problem) -> float:
    """Satterthwaite's degrees of freedom, which are few if a small stratum counts for much."""
    sizes = problem.answered.clip(1)
    variances = problem.shares[:, None] ** 2 / sizes
    degrees = variances.sum(axis=0) ** 2 / (variances**2 / np.maximum(sizes - 1, 1)).sum(axis=0)
    return float(degrees.min())


def thinnest_stratum(problem: Problem) -> str:
    """The one that loses the most of that variance, in words."""
    sizes = problem.answered.min(axis=1).clip(1)
    at = int(np.argmax(problem.shares / sizes))
    unit = "row" if problem.grouping is None else "group"
    whose = f" from {problem.names[problem.answered[at].argmin()]!r}" * (
        problem.present is not None
    )
    return f"{problem.stratum_names[at]!r} with {counted(int(sizes[at]), unit)}{whose}"


def _for_small_strata(problem: Problem, stated: Collection[str]) -> Problem:
    """Discount the examples until none of the variance is lost, and the prior with them."""
    if (
        problem.model == "pooled"
        or variance_kept(problem, problem.ess_ratio) >= LEAST_VARIANCE_KEPT
    ):
        return problem
    ratios = np.geomspace(problem.ess_ratio, LEAST_RATIO, 200)
    enough = (ratio for ratio in ratios if variance_kept(problem, ratio) >= 1)
    ratio = float(f"{next(enough, LEAST_RATIO):.2g}")
    if variance_kept(problem, ratio) < LEAST_VARIANCE_KEPT:
        cause = f"Strata such as {thinnest_stratum(problem)} cannot show how much results vary"
        remedy = f"Merge the small ones, or give them as {option('groups')} if they are a sample."
        whole = without_strata(problem, cause, remedy)
        return for_few_examples(whole.weighed(None, "proportional"), stated)
    lighter = problem.prior_strength * (
        1 if "prior_strength" in stated else ratio / problem.ess_ratio
    )
    return replace(problem, ess_ratio=ratio, prior_strength=float(f"{lighter:.6g}"))


def _with_light_prior(problem: Problem, has_size: bool) -> Problem:
    """Halve a prior that swamps the data. If its bounds are too far off even then, do without."""
    if not problem.imaginary_examples or are_at(problem.table.values, problem.bounds or (0, 0)):
        return problem
    while problem.imaginary_examples and swamped_column(problem) is not None:
        if problem.model == "t":  # whose prior has no strength to halve
            return replace(problem, bounds=None, prior_size=None)
        half = problem.prior_strength / 2
        problem = replace(problem, prior_strength=half * (half >= _LIGHTEST_PRIOR))
    keeps_size = has_size or problem.prior_strength
    return problem if keeps_size else replace(problem, prior_size=None)


def prior_pull(problem: Problem) -> Floats:
    """How far the prior moves each estimate from the observed mean."""
    if problem.present is not None:
        return np.hstack([prior_pull(on_its_own(problem, j)) for j in range(len(problem.names))])
    return problem.prior_share * (np.mean(problem.bounds or 0) - problem.observed)


def swamped_column(problem: Problem) -> int | None:
    """A predictor whose estimate the prior moves far, or whose interval it makes far wider."""
    if not (share := problem.prior_share) or problem.bounds is None:
        return None
    if problem.present is not None:
        own = (on_its_own(problem, j) for j in range(len(problem.names)))
        return next((j for j, each in enumerate(own) if swamped_column(each) is not None), None)
    values, pull, (low, high) = problem.table.values, prior_pull(problem), problem.bounds
    moved, spread = problem.observed + pull, np.array([column.std() for column in values.T])
    # A column at the bounds has the spread of its rate, which is not 0 though it has never erred.
    at_bounds = np.array([np.isin(column[:200], (low, high)).all() for column in values.T])
    spread = np.where(at_bounds, np.sqrt((moved - low) * (high - moved)), spread)
    spread = np.maximum(spread, np.median(spread))
    examples = (problem.prior_strength or 1) * (1 - share) / share
    widening = np.sqrt(share / (1 - share)) * (high - low) / 2 * ~at_bounds
    excess = np.maximum(np.abs(pull) * np.sqrt(examples) / _FAR, widening / _WIDE) - spread
    return int(excess.argmax()) if excess.max() > 0 else None
