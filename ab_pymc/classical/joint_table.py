"""Bayes' rule on a finite table or a grid: marginalising, factorising and conditioning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.classical.decisions import distributions, non_negative
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import framed, matching
from ab_pymc.wording import listed


@dataclass(frozen=True, eq=False, init=False, repr=False)
class JointTable:
    """The joint distribution Pr(A, B) of two variables with finitely many values.

    Parameters
    ----------
    table
        Probabilities or counts, with a row for each value of A and a column for each value of B.
        It is divided by its total. A DataFrame keeps its labels.
    variables
        The names of A and B; by default those of a DataFrame's axes, or else "A" and "B".

    Examples
    --------
    >>> prior = {"ill": 0.01, "well": 0.99}
    >>> likelihood = {"ill": {"+": 0.9, "-": 0.1}, "well": {"+": 0.05, "-": 0.95}}
    >>> joint = JointTable.from_factors(prior, likelihood, variables=("health", "test"))
    >>> joint.given(test="+").round(3).to_dict()
    {'ill': 0.154, 'well': 0.846}
    """

    variables: tuple[str, ...]
    _table: pd.DataFrame

    def __init__(self, table: Any, variables: tuple[str, str] | None = None) -> None:
        table = framed(table)
        values = non_negative("table", table, 2)
        if not values.any():
            raise InputError("table has no probability in it. Give at least one value above zero.")
        frame = pd.DataFrame(table)
        if not (frame.index.is_unique and frame.columns.is_unique):
            raise InputError("table repeats a label. Give each row and each column its own.")
        names = variables or (frame.index.name or "A", frame.columns.name or "B")
        if isinstance(names, str) or not len(names) == len(set(names)) == 2:
            raise InputError(f"variables must be two different names, not {names!r}.")
        first, second = map(str, names)
        weights = values / values.max()
        frame = pd.DataFrame(weights / weights.sum(), frame.index, frame.columns)
        object.__setattr__(self, "variables", (first, second))
        object.__setattr__(self, "_table", frame.rename_axis(index=first, columns=second))

    @classmethod
    def from_factors(
        cls, prior: Any, likelihood: Any, variables: tuple[str, str] | None = None
    ) -> Self:
        """Pr(A, B) = Pr(A) Pr(B | A), where ``likelihood`` has a row for each value of A.

        Each may be an array, a pandas object or a dict. If both are labelled, labels are matched.
        """
        by_label = all(isinstance(x, dict | pd.Series | pd.DataFrame) for x in (prior, likelihood))
        weights, rows = pd.Series(prior), pd.DataFrame(framed(likelihood))
        if isinstance(likelihood, dict):
            rows = rows.T
        order = matching(weights.index, rows.index) if by_label else np.arange(len(weights))
        if order is None or len(rows) != len(weights):
            raise InputError(
                "likelihood must have one row for each value in prior: "
                f"{listed([str(label) for label in weights.index])}."
            )
        if by_label:
            weights = weights.iloc[order]
        elif isinstance(prior, dict | pd.Series):
            rows = rows.set_axis(weights.index)
        shares = distributions("prior", weights, 1)[:, None]
        # factorise() leaves the row of an impossible value undefined, and any row will do there.
        defined = np.where((shares == 0) & rows.isna(), 1 / max(rows.shape[1], 1), rows)
        joint = shares * distributions("likelihood", defined, 2)
        return cls(pd.DataFrame(joint, *rows.axes), variables)

    @property
    def probabilities(self) -> pd.DataFrame:
        """Pr(A, B)."""
        return self._table.copy()

    def marginal(self, variable: str) -> pd.Series:
        """The distribution of one variable: Pr(A) is the sum of Pr(A, B) over B."""
        return self._by_rows(variable).sum(axis=1)

    def conditional(self, given: str) -> pd.DataFrame:
        """The other variable's distribution, in a row for each value of ``given``.

        The row of an impossible value is NaN.
        """
        return self._by_rows(given).div(self.marginal(given), axis=0)

    def factorise(self, first: str) -> tuple[pd.Series, pd.DataFrame]:
        """Pr(first) and Pr(other | first), whose product is the table."""
        return self.marginal(first), self.conditional(first)

    def given(self, /, **observed: Any) -> pd.Series:
        """Bayes' rule: the other variable's distribution once one is seen, as ``given(B=1)``."""
        if len(observed) != 1:
            raise InputError(f"Give the value of exactly one of {listed(self.variables)}.")
        ((variable, value),) = observed.items()
        marginal = self.marginal(variable)
        if value not in list(marginal.index):
            known = listed([repr(label) for label in marginal.index])
            raise InputError(f"{variable} has no value {value!r}. Its values are {known}.")
        position = list(marginal.index).index(value)
        if marginal.iloc[position] == 0:
            raise InputError(f"{variable} = {value!r} has probability 0, so it cannot be given.")
        return self.conditional(variable).iloc[position]

    def _by_rows(self, variable: str) -> pd.DataFrame:
        arguments.choice("variable", variable, self.variables)
        return self._table if variable == self.variables[0] else self._table.T

    def __repr__(self) -> str:
        return f"Pr({', '.join(self.variables)})\n{self._table}"


@dataclass(frozen=True, eq=False)
class ConjugatePair:
    """The two distributions inside one function f(a, b).

    Both tables have a row for each a and a column for each b. They hold probabilities for a
    discrete variable and densities for a continuous one, and NaN where the given value makes f
    zero throughout.

    Attributes
    ----------
    a_given_b
        f divided by its total over a: each column is a distribution.
    b_given_a
        f divided by its total over b: each row is a distribution.
    """

    a_given_b: pd.DataFrame
    b_given_a: pd.DataFrame


def conjugate_pair(
    f: Callable[[Floats, Floats], ArrayLike],
    a: ArrayLike,
    b: ArrayLike,
    *,
    discrete: str | None = None,
    log: bool = False,
) -> ConjugatePair:
    """Normalise ``f(a, b)`` over a, and over b.

    Parameters
    ----------
    f
        A non-negative function, which is called once with two arrays.
    a, b
        Increasing grids. They must cover the places where f matters, and finely enough.
    discrete
        ``"a"``, ``"b"`` or ``"both"``: which to sum over. The rest is integrated by the trapezoid
        rule.
    log
        True if ``f`` returns its logarithm, which avoids overflow and underflow.

    Returns
    -------
    ConjugatePair
        The two conditional distributions, ``a_given_b`` and ``b_given_a``.

    Examples
    --------
    One function holds both the binomial and the Beta distribution:

    >>> from scipy.special import comb
    >>> def f(k, q):
    ...     return comb(2, k) * q**k * (1 - q) ** (2 - k)
    >>> pair = conjugate_pair(f, [0, 1, 2], np.linspace(0, 1, 101), discrete="a")
    >>> pair.a_given_b[0.5].tolist()  # Binomial(2, 0.5)
    [0.25, 0.5, 0.25]
    >>> print(pair.b_given_a.loc[1, 0.5].round(3))  # the density of Beta(2, 2)
    1.5
    """
    if discrete is not None:
        arguments.choice("discrete", discrete, ["a", "b", "both"])
    a, a_weights = _grid("a", a, discrete in ("a", "both"))
    b, b_weights = _grid("b", b, discrete in ("b", "both"))
    logs = _log_values(f, a, b, arguments.flag("log", log))
    axes = pd.Index(a, name="a"), pd.Index(b, name="b")
    return ConjugatePair(
        pd.DataFrame(_normalised(logs.T, a_weights).T, *axes),
        pd.DataFrame(_normalised(logs, b_weights), *axes),
    )


def _grid(name: str, values: ArrayLike, discrete: bool) -> tuple[Floats, Floats]:
    """The points, and the weight of each in a sum or an integral."""
    points = arguments.finite_array(name, values, ndim=1)
    gaps = np.diff(points)
    if len(points) < 2 or (gaps <= 0).any():
        raise InputError(f"{name} must be a grid of at least two points, in increasing order.")
    return points, np.ones(len(points)) if discrete else np.convolve(gaps, [0.5, 0.5])


def _log_values(f: Callable[..., ArrayLike], a: Floats, b: Floats, log: bool) -> Floats:
    if not callable(f):
        raise InputError(f"f must be a function of a and b, not {f!r}.")
    values = np.asarray(f(*np.meshgrid(a, b, indexing="ij")), dtype=float)
    if values.shape not in ((), (len(a), len(b))):
        raise InputError(f"f must return one value for each point, not the shape {values.shape}.")
    values = np.broadcast_to(values, (len(a), len(b)))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = values if log else np.log(values)
    if not (logs < np.inf).all():
        i, j = np.argwhere(~(logs < np.inf))[0]
        raise InputError(
            f"f({a[i]:g}, {b[j]:g}) is {values[i, j]:g}, but the function must be finite and not "
            "negative. Leave that point out of the grid, or if f overflows, use log=True."
        )
    if (logs == -np.inf).all():
        raise InputError("f is zero on the whole grid. Move the grid, or use log=True.")
    return logs


def _normalised(logs: Floats, weights: Floats) -> Floats:
    with np.errstate(invalid="ignore"):  # a row of zeros has no distribution, and becomes NaN
        values = np.exp(logs - logs.max(axis=1, keepdims=True))
    return values / (values @ weights)[:, None]
