"""Marking a model: by its density if its parameters are the solution's, or by its posterior."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np
import pymc as pm

from ab_pymc.arguments import Floats
from ab_pymc.course.answer_draws import checked, how_finely, what_is_off
from ab_pymc.course.densities import Pairs, Parametrised, gap_between, paired, part_of
from ab_pymc.course.marking import Mark, right, wrong
from ab_pymc.course.names import Match
from ab_pymc.course.observations import NOT_OBSERVED, Observations
from ab_pymc.course.solution import Solution, SolutionError, layout_of
from ab_pymc.errors import InputError
from ab_pymc.inference.density import variables_of
from ab_pymc.inference.external import ExternalDraws
from ab_pymc.wording import quoted

# How far a log density may stray: enough for a number that was rounded to four digits, and no more.
_IN_POSTERIOR, _IN_PRIOR = 0.01, 0.05
_EXACT, _ROUNDING = 1e-6, 1e-11
_POSTERIOR_POINTS = 24
_RESAMPLED = (4, 5000)
_MOST_SWAPPED = 12


class ModelAnswer:
    """A student's model, which is never changed."""

    def __init__(self, model: pm.Model) -> None:
        if not model.free_RVs:
            raise InputError("Your model has no prior yet, and so no unknown.")
        self._model = model
        try:
            self.layout = layout_of(variables_of(model))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"Your model cannot be evaluated, and model.debug() may say why: {error!s:.200}"
            ) from error
        self.parameters = [rv.name for rv in part_of(model, ()).free_RVs]
        self.predictions: list[str] = []

    def mark(self, solution: Solution, match: Match, judged: Sequence[str]) -> Mark:
        verdict = self._marked(solution, match, judged)
        lacks_data = _has_data(solution.model) and not _has_data(self._model)
        return wrong(NOT_OBSERVED) if lacks_data and not verdict else verdict

    def fits(self, solution: Solution, match: Match, judged: Sequence[str]) -> bool:
        """Whether it is this model."""
        return self._marked(solution, match, judged).passed

    def _marked(self, solution: Solution, match: Match, judged: Sequence[str]) -> Mark:
        by_density = self._by_density(solution, match, judged)
        # A variable that was not asked for may mean something else in the answer.
        if by_density is not None and (by_density or not solution.basis(judged)[1]):
            return by_density
        by_posterior = self._by_posterior(solution, match, judged)
        return by_posterior if by_posterior or by_density is None else by_density

    def _by_density(self, solution: Solution, match: Match, judged: Sequence[str]) -> Mark | None:
        """None unless each model's parameters are functions of the other's."""
        basis, left = solution.basis(match)
        if left:
            return None
        needed = {name for ours in (*basis, *judged) for name, _ in match[ours]}
        ours = Parametrised(solution.model, solution.elements(basis))
        elements = [each for name in basis for each in match[name]]
        theirs = Parametrised(part_of(self._model, needed), elements)
        if theirs.dimensions != ours.dimensions or theirs.undetermined():
            return None
        wide = paired(ours, theirs, ours.prior_points, theirs.prior_points)
        near = paired(ours, theirs, _telling_points(solution, ours, theirs, wide), [])
        if not near.our_points:
            return None
        if faults := list(_faults(ours, theirs, near, wide, match)):
            return wrong(*faults)
        for name in (name for name in judged if name not in basis):
            wanted, found = ours.reader(solution.elements([name])), theirs.reader(match[name])
            values = np.array([wanted(point) for point in near.our_points])
            within = 0.01 * np.nan_to_num(values.std(axis=0))
            if not np.isclose(
                list(map(found, near.their_points)), values, 1e-7, within, True
            ).all():
                return wrong(
                    f"The prior and the likelihood are right. Look at how you work out {name!r}."
                )
        if near.gap("observed") > _IN_POSTERIOR and not (
            ours.model.potentials or theirs.model.potentials
        ):
            return right(
                "Your model has the solution's posterior, though it divides that differently "
                "between the prior and the likelihood."
            )
        return right("Your model has the solution's prior and likelihood.")

    def _by_posterior(self, solution: Solution, match: Match, judged: Sequence[str]) -> Mark:
        solution.integral(judged)  # whose refusal comes first
        try:
            draws = self._resampled(solution, match, judged, with_data=True)
        except SolutionError as error:
            reason = str(error).removeprefix("The solution cannot be integrated. ")
            return wrong(f"Your model could not be marked, so mend it or give its draws. {reason}")
        if (check := checked(draws, solution)).passed:
            return right(f"Your model has the solution's posterior. {how_finely(check)}")
        off = what_is_off(check, draws, solution)
        likelihood = _likelihood_fault(solution.model, self._model)
        with suppress(SolutionError):  # an improper prior has no draws
            prior = self._resampled(solution, match, judged, with_data=False)
            if checked(prior, solution, with_data=False).passed:
                return wrong(likelihood, off)
            how = ", and at how you work out what is asked for" * (
                not {*judged} <= {*solution.variables.free}
            )
            return wrong(f"Look at the prior{how}.", off)
        return wrong(likelihood, "Look at the prior too.", off)

    def _resampled(
        self, solution: Solution, match: Match, judged: Sequence[str], with_data: bool
    ) -> ExternalDraws:
        names = list(dict.fromkeys(name for ours in judged for name, _ in match[ours]))
        own = Solution.of(part_of(self._model, names, with_data=with_data), names)
        chains, draws = _RESAMPLED
        posterior = own.integral(names).to_arviz(draws, chains).posterior
        flat = {name: posterior[name].to_numpy().reshape(*_RESAMPLED, -1) for name in names}
        arrays = {
            ours: np.stack([flat[name][..., at] for name, at in match[ours]], axis=-1).reshape(
                *_RESAMPLED, *solution.variables.shape(ours)
            )
            for ours in judged
        }
        return ExternalDraws.of(arrays, {n: solution.layout[n] for n in judged}).for_judging()


def _has_data(model: pm.Model) -> bool:
    return bool(model.observed_RVs or model.potentials)


def _telling_points(
    solution: Solution, ours: Parametrised, theirs: Parametrised, wide: Pairs
) -> list[Floats]:
    """Draws of the posterior, where a small difference matters.

    Any points will do if the likelihood is plainly the same, which saves integrating.
    """
    same_data = Observations.of(ours.model).values == Observations.of(theirs.model).values
    both = np.isfinite(wide.ours.prior + wide.theirs.prior)
    logs = [(each.observed + each.potentials)[both] for each in (wide.ours, wide.theirs)]
    spread = np.minimum(np.std(ours.prior_points, axis=0), 0.5)
    central = [x for x in ours.central_points(spread) if np.isfinite(ours.logs(x).sum())]
    if not (same_data and len(central) > 5 and gap_between(logs[0], logs[1], _ROUNDING) < _EXACT):
        with suppress(SolutionError):  # so that a model of any size can be marked
            draws = solution.integral().to_arviz(_POSTERIOR_POINTS, 1).posterior
            rows = zip(
                *(draws[name].to_numpy()[0] for name in solution.variables.free), strict=True
            )
            return list(map(ours.point, rows))
    return central


def _faults(
    ours: Parametrised, theirs: Parametrised, near: Pairs, wide: Pairs, match: Match
) -> Iterator[str]:
    """Where to look. A potential may belong to the prior or to the likelihood."""
    models = ours.model, theirs.model
    has_other_rows = Observations.of(theirs.model).has_other_rows_than(Observations.of(ours.model))
    within = _EXACT if has_other_rows else _IN_POSTERIOR  # as one row of many changes little

    def in_prior(*terms: str) -> float:
        return max(each.gap(*terms, relative=_ROUNDING) for each in (near, wide)) / _IN_PRIOR

    reached = np.array([point is not None for point in near.their_points])

    def in_likelihood(*terms: str) -> float:
        wanted, found = (x.total(terms)[reached] for x in (near.ours, near.theirs))
        return gap_between(wanted, found, _ROUNDING) / within if reached.any() else 0

    prior = min(in_prior("prior"), in_prior("prior", "potentials"))
    likelihood = in_likelihood("observed", "potentials")
    if all(model.observed_RVs for model in models):
        likelihood = min(likelihood, in_likelihood("observed"))
    whole = "prior", "observed", "potentials"
    if near.gap(*whole, relative=_ROUNDING) <= _IN_PRIOR and (
        (prior <= 1 and likelihood <= 1) or in_prior(*whole) <= 1e-2
    ):
        return
    if prior > 1:
        yield _prior_fault(ours, theirs, near, wide, match)
    if likelihood > 1:
        yield _swapped(ours, theirs, near) or _likelihood_fault(*models)
    if max(prior, likelihood) <= 1:
        yield "Look at what pm.Potential adds to the prior or to the likelihood."
    elif max(prior, likelihood) < 4 and not has_other_rows:
        yield "It is close. If you rounded a number, give more digits."


def _prior_fault(
    ours: Parametrised, theirs: Parametrised, near: Pairs, wide: Pairs, match: Match
) -> str:
    """It names the variables that both models give a prior to, and whose priors differ."""
    our_points, their_points = (
        near.our_points + wide.our_points,
        near.their_points + wide.their_points,
    )
    both = [
        at
        for at, pair in enumerate(zip(our_points, their_points, strict=True))
        if pair[0] is not None and pair[1] is not None
    ]
    names = []
    for name in dict.fromkeys(ours.names.tolist()):
        own = list(dict.fromkeys(each for each, _ in match.get(name, ())))
        if not own or not set(own) <= set(theirs.names):
            continue
        wanted = ours.own_prior(name, (our_points[at] for at in both))
        found = sum(theirs.own_prior(each, (their_points[at] for at in both)) for each in own)
        is_whole = sum(np.isin(theirs.names, own)) == sum(ours.names == name)
        # Two proper priors with different bounds differ by a constant.
        if is_whole and both and not np.allclose(found, wanted, 1e-9, _IN_PRIOR / 4):
            names += own
    return f"Look at the prior of {quoted(names)}." if names else "Look at the prior."


def _likelihood_fault(ours: pm.Model, theirs: pm.Model) -> str:
    if not _has_data(theirs):
        return NOT_OBSERVED
    return Observations.of(theirs).fault(Observations.of(ours)) or (
        "Look at the likelihood: its distribution, and what you give to each of its arguments."
    )


def _swapped(ours: Parametrised, theirs: Parametrised, near: Pairs) -> str | None:
    """The likelihood may be right once two of the parameters change places."""
    points = [x for x in zip(near.our_points, near.their_points, strict=True) if x[1] is not None]
    wanted = np.array([ours.log_likelihood(point) for point, _ in points[:4]])
    count = len(theirs.names)
    for pair in map(list, combinations(range(count if count <= _MOST_SWAPPED else 0), 2)):
        order = np.arange(count)
        order[pair] = pair[::-1]
        found = np.array([theirs.log_likelihood(point[order]) for _, point in points[:4]])
        if len(points) > 3 and gap_between(wanted, found, _ROUNDING) < _EXACT:
            return (
                "Look at the data: two columns or groups seem to have changed places, or else two "
                "parameters in the likelihood have."
            )
    return None
