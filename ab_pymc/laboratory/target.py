"""A PyMC model with an exact answer, and how far a set of draws is from that answer."""

import inspect
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
from numpy.typing import ArrayLike
from scipy import integrate

from ab_pymc import arguments
from ab_pymc.agnostic.ranks import share_error
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import Diagnostics, effective_draws
from ab_pymc.inference.judge import Estimate, Mean, Probability, Quantity, Reference, judge
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.laboratory.references import Marginals, OfDraws, element, marginals_of
from ab_pymc.wording import quoted

# The usual thresholds promise this many effective draws, so a run is wrong if its true error is
# one that so many independent draws would make less than once in a hundred.
SAMPLE_SIZE = 400
_RARELY = 0.01
_TAILS = (0.05, 0.95)
# Near this excess kurtosis a quantity has two values, and the error of its sd is far from normal.
_TWO_VALUES = -1.9


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """A PyMC model whose posterior is known. Print it to see the model and the answers.

    Each of ``build``, ``marginals``, ``events`` and ``reference`` is the thing itself, or a
    function of the dials that returns it.

    Parameters
    ----------
    name
        What :func:`add_target` registers it as.
    build
        The ``pm.Model``.
    marginals
        The exact distribution of each quantity, by name: a SciPy distribution or a
        :class:`Quadrature`. A name is a variable or an element, as ``"mu"`` or ``"w[0]"``. For any
        other quantity, give ``(function of the posterior's arrays, distribution)``. By default
        they are those of every free variable and small deterministic, by :func:`ab_pymc.integrate`.
    events
        ``(function of the posterior's arrays, exact probability)``, by name. By default the one
        event is that the first quantity exceeds its exact upper quartile.
    dials
        The settings that change the difficulty, with their values.
    about
        A sentence or two.
    reference
        In place of ``marginals``: draws that you trust, in any form that :func:`ab_pymc.check`
        reads, or what :func:`ab_pymc.integrate` returned.

    Examples
    --------
    >>> from scipy import stats
    >>> coin = Target("coin", lambda: ..., {"p": stats.beta(8, 4)})
    >>> print(f"{coin.exact['mean p']:.4f}")
    0.6667
    """

    name: str
    build: Any
    marginals: Any = None
    events: Any = None
    dials: Mapping[str, Any] = field(default_factory=dict)
    about: str = ""
    reference: Any = None

    def model(self) -> pm.Model:
        """The PyMC model, at the present dials."""
        with PYMC_LOCK:
            model = self._at_dials(self.build)
        if not isinstance(model, pm.Model):
            raise InputError(f"The target {self.name!r} must build a pm.Model, and return it.")
        return model

    def turned(self, **dials: Any) -> Self:
        """The same target, with these dials changed."""
        if unknown := [name for name in dials if name not in self.dials]:
            known = quoted(self.dials) or "none"
            raise InputError(f"{self.name!r} has no dial {unknown[0]!r}. Its dials are {known}.")
        # A model's data may have been set since it was last integrated, so that is not kept.
        is_current = not dials and not isinstance(self.build, pm.Model)
        return self if is_current else replace(self, dials={**self.dials, **dials})

    @property
    def exact(self) -> pd.Series:
        """Each event's probability, and each quantity's mean, sd and tail quantiles.

        A mean or sd is left out where the tails are too heavy for draws to estimate it.
        """
        exact = {
            label: self._quantities[q.name][1].ppf(q.value) if q.kind == "quantile" else q.value
            for label, q in self._answers.items()
        }
        return pd.Series(exact, name="exact", dtype=float)

    def __repr__(self) -> str:
        is_written = inspect.isfunction(self.build) and self.build.__name__ != "<lambda>"
        try:
            code = textwrap.dedent(inspect.getsource(self.build)) if is_written else None
        except OSError:  # typed at a prompt
            code = None
        dials = ", ".join(f"{name}={value!r}" for name, value in self.dials.items())
        title = textwrap.fill(f"{self.name}({dials}). {self.about} {self._known.source}", 100)
        exact = self.exact.to_string(float_format="{:.5g}".format)
        return "\n\n".join([title, (code or self.model().str_repr()).rstrip(), exact])

    def _at_dials(self, given: Any) -> Any:
        return given(**self.dials) if callable(given) else given

    @cached_property
    def _known(self) -> Marginals:
        if self.marginals is None:
            return marginals_of(self.model(), self._at_dials(self.reference))
        if self.reference is not None:
            raise InputError(f"{self.name!r} has exact marginals, and so takes no reference.")
        given = self._at_dials(self.marginals)
        if not isinstance(given, Mapping) or not given:
            raise InputError("marginals must be a dict of exact distributions, by name.")
        both = {n: x if isinstance(x, tuple) else (_element(n), x) for n, x in given.items()}
        for name, (_, exact) in both.items():
            if not all(hasattr(exact, method) for method in ("stats", "ppf", "cdf")):
                raise InputError(f"The marginal {name!r} must be a frozen SciPy distribution.")
        return Marginals(both)

    @property
    def _quantities(self) -> dict[str, tuple[OfDraws, Any]]:
        return self._known.quantities

    @cached_property
    def _answers(self) -> dict[str, Quantity]:
        """The reference answer. A statistic reads the draws, and its kind names their estimator."""
        answers: dict[str, Quantity] = {event.name: event for event in self._events()}
        for name, (read, exact) in self._quantities.items():
            mean, variance, kurtosis = map(float, exact.stats("mvk"))
            sd, size = np.sqrt(variance), _sample_size(exact)
            if np.isfinite(variance):
                answers[f"mean {name}"] = Mean(
                    "mean", name, read, mean, sd=sd, error=sd / size**0.5
                )
            if _TWO_VALUES < kurtosis < np.inf:
                how = {
                    "sd": (spread := sd * np.sqrt(kurtosis + 2) / 2),
                    "error": spread / size**0.5,
                }
                answers[f"sd of {name}"] = Mean("sd", name, read, sd, **how)
            for level in _TAILS:
                quantile = Probability("quantile", name, read, level, sample_size=size)
                answers[f"{level:.0%} quantile of {name}"] = quantile
        return answers

    def _events(self) -> list[Probability]:
        if self.events is not None:
            given = dict(self._at_dials(self.events)).items()
            return [Probability("event", name, hits, float(p)) for name, (hits, p) in given]
        name, (read, exact) = next(iter(self._quantities.items()))
        cut = float(exact.ppf(0.75))
        event = f"Pr({name} > {cut:.3g})", lambda draws: read(draws) > cut, 1 - exact.cdf(cut)
        return [Probability("event", *event, sample_size=_sample_size(exact))]


def _sample_size(exact: Any) -> float:
    """How many independent draws would give the distribution as precisely."""
    return getattr(exact, "sample_size", np.inf)


class Quadrature:
    """A one-dimensional distribution, from its log density on a fine grid. No constant is needed.

    ``moments`` is how many of its moments are finite, if not all: a grid cannot tell.

    Examples
    --------
    >>> grid = np.linspace(-10, 10, 20001)
    >>> print(f"{Quadrature(grid, -(grid**2) / 2).ppf(0.975):.4f}")
    1.9600
    """

    def __init__(self, grid: ArrayLike, log_density: ArrayLike, moments: float = np.inf) -> None:
        self._grid, self._moments = arguments.finite_array("grid", grid, ndim=1), moments
        logs = np.asarray(log_density, dtype=float)
        if logs.shape != self._grid.shape or not np.isfinite(logs.max()):
            raise InputError("log_density must have a number for each point of the grid.")
        if (np.diff(self._grid) <= 0).any():
            raise InputError("grid must rise from each point to the next.")
        density = np.exp(logs - logs.max())
        below = integrate.cumulative_trapezoid(density, self._grid, initial=0)
        self._density, self._below = density / below[-1], below / below[-1]

    def pdf(self, x: Floats | float) -> Floats:
        return np.interp(x, self._grid, self._density, 0, 0)

    def cdf(self, x: Floats | float) -> Floats:
        return np.interp(x, self._grid, self._below)

    def ppf(self, level: Floats | float) -> Floats:
        return np.asarray(np.interp(level, self._below, self._grid))

    def stats(self, moments: str = "mv") -> tuple[float, ...]:
        """The mean ("m"), the variance ("v") or the excess kurtosis ("k"), as in SciPy."""
        mean = np.trapezoid(self._density * self._grid, self._grid)
        m2, m4 = (
            np.trapezoid(self._density * (self._grid - mean) ** k, self._grid) for k in (2, 4)
        )
        found = {"m": (1, mean), "v": (2, m2), "k": (4, m4 / m2**2 - 3)}
        return tuple(
            x if k <= self._moments else np.inf for k, x in map(found.__getitem__, moments)
        )


def quantities_of(target: Target, posterior: Mapping[str, Any]) -> dict[str, Floats]:
    """The (chain, draw) array of each quantity whose distribution is known."""
    return {name: _read(name, read, posterior) for name, (read, _) in target._quantities.items()}


def errors_of(
    target: Target, posterior: Mapping[str, Any], chains: Diagnostics
) -> tuple[pd.DataFrame, bool]:
    """Each answer's estimate, claimed error, exact value, true error and gap; and if any is wrong.

    The claimed errors are what is on trial, so every estimate is held to one sample size instead.
    """
    answers, rows, estimates = target._answers, [], []
    for answer in answers.values():
        values = _read(answer.name, answer.statistic, posterior)
        rows.append(_with_claimed_error(answer, values, chains))
        estimates.append(_as_judged(target, answer, rows[-1][0]))
    verdict = judge(Reference(list(answers.values())), estimates, _RARELY)
    table = pd.DataFrame(rows, list(answers), ["estimate", "mcse"], float)
    table["exact"] = target.exact
    if any(_sample_size(exact) < np.inf for _, exact in target._quantities.values()):
        table["reference_error"] = [_own_error(target, answer) for answer in answers.values()]
    table = table.assign(error=table["estimate"] - table["exact"], gap=verdict.z)
    return table, not verdict.passed.all()


def _as_judged(target: Target, answer: Quantity, value: float) -> Estimate:
    """A quantile is judged by the probability that truly lies below it, or up to it."""
    if answer.kind != "quantile":
        return Estimate(value, SAMPLE_SIZE)
    cdf, last_digits = target._quantities[answer.name][1].cdf, 4 * abs(np.spacing(value))
    below, up_to = float(cdf(value - last_digits)), float(cdf(value + last_digits))
    return Estimate(below, SAMPLE_SIZE, undecided=up_to - below)


def _own_error(target: Target, answer: Any) -> float:
    """The standard error of a true answer that is itself an estimate."""
    if isinstance(answer, Mean):
        return answer.error
    error = np.sqrt(answer.value * (1 - answer.value) / answer.sample_size)
    if answer.kind == "event":
        return error
    exact = target._quantities[answer.name][1]
    return np.ptp(exact.ppf([answer.value - 2 * error, answer.value + 2 * error])) / 4


def _with_claimed_error(
    answer: Quantity, values: Floats, chains: Diagnostics
) -> tuple[float, float]:
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):  # chains that never move have no spread to divide by
        match answer.kind:
            case "event":
                return values.mean(), share_error(values, chains)
            case "mean":
                return values.mean(), values.std() / np.sqrt(effective_draws(values))
            case "sd":
                return values.std(ddof=1), array_stats.mcse(values, method="sd")
        mcse = array_stats.mcse(values, method="quantile", prob=answer.value)
        return np.quantile(values, answer.value), mcse


def _element(name: str) -> OfDraws:
    variable, index = re.fullmatch(r"(.*?)(?:\[([\d, ]+)])?", name).groups()  # type: ignore[union-attr]
    return partial(element, variable, tuple(map(int, index.split(","))) if index else ())


def _read(name: str, read: OfDraws, posterior: Mapping[str, Any]) -> Floats:
    try:
        values = np.asarray(read(posterior), dtype=float)
    except LookupError as error:
        raise InputError(
            f"{name!r} cannot be read from the model's variables, {quoted(posterior)} ({error})."
        ) from None
    if values.ndim != 2:
        raise InputError(f"{name!r} must be one number a draw. Name an element, as '{name}[0]'.")
    return values
