"""Checks of the families' parameters and data. Each returns the clean value or refuses by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.tables.labels import by_name, framed, is_labelled, is_numbering, name_order, same_rows
from ab_pymc.wording import counted, listed

type Names = Sequence[str] | None

_LARGEST = 1e60  # the variance of a variance must stay finite
_LARGEST_COUNT = 2**53  # beyond it, floats skip whole numbers
# A column that the others explain to this share of its variance is left with about four digits.
_LEAST_UNEXPLAINED = 1e-12


def positive(name: str, value: Any) -> float:
    """A parameter above zero."""
    return arguments.number(name, value, above=0)


def location(name: str, value: Any) -> float:
    """A parameter in the units of the data."""
    return arguments.number(name, value, at_least=-_LARGEST, at_most=_LARGEST)


def deviation(name: str, value: Any) -> float:
    """A standard deviation, whose square must neither overflow nor vanish."""
    return arguments.number(name, positive(name, value), at_least=1 / _LARGEST, at_most=_LARGEST)


def vector(name: str, value: Any) -> Floats:
    """A parameter of one or more numbers."""
    values = reals(name, value)
    if not len(values):
        raise InputError(f"{name} is empty. Give one value for each column of the data.")
    return values


def shaped(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """Finite numbers in exactly this shape."""
    values = arguments.finite_array(name, value)
    if values.shape != shape:
        raise InputError(f"{name} must have the shape {shape}, not {values.shape}.")
    return values


def require(name: str, values: NDArray[Any], holds: NDArray[np.bool_], rule: str) -> None:
    """Refuse the first of ``values`` for which a rule does not hold."""
    if not holds.all():
        index = [int(i) for i in np.argwhere(~holds)[0]]
        place = f"{name}{index}" if values.size > 1 else name
        raise InputError(f"{place} is {values[tuple(index)]:.15g}, but {rule}.")


def reals(name: str, value: Any, ndim: int | tuple[int, ...] = (0, 1)) -> Floats:
    """Finite numbers whose squares are safe to work with. One number becomes a vector."""
    values = np.atleast_1d(arguments.finite_array(name, value, ndim=ndim))
    require(name, values, np.abs(values) <= _LARGEST, f"the limit is {_LARGEST:g}: rescale it")
    return values


def counts(name: str, value: Any, ndim: int | tuple[int, ...] = (0, 1)) -> NDArray[np.int64]:
    """Whole numbers from zero up, which are never rounded."""
    values = reals(name, value, ndim)
    require(name, values, (values >= 0) & (values % 1 == 0), "must be a whole number, 0 or more")
    require(name, values, values <= _LARGEST_COUNT, f"must be at most {_LARGEST_COUNT:,}")
    return values.astype(np.int64)


def one_each(name: str, values: NDArray[Any], other_name: str, other: NDArray[Any]) -> NDArray[Any]:
    """One of ``values`` for each of ``other``; a single value serves them all."""
    if len(values) not in (1, len(other)):
        raise InputError(
            f"{name} has {counted(len(values), 'value')} and {other_name} has {len(other):,}. "
            f"Give {name} as one number, or as one for each of {other_name}."
        )
    return np.broadcast_to(values, other.shape).copy()


def rows(name: str, values: NDArray[Any], width: int) -> NDArray[Any]:
    """A table of this width. A vector is one row, or the only column if the width is one."""
    if values.shape == (0,) or (values.ndim == 1 and width in (1, len(values))):
        return values.reshape(-1, width)
    if values.ndim != 2 or values.shape[1] != width:
        raise InputError(
            f"{name} must have {counted(width, 'column')}, as the prior has, "
            f"but its shape is {values.shape}."
        )
    return values


def positive_definite(name: str, value: Any, size: int) -> Floats:
    """A symmetric positive definite matrix. A number or a vector gives its diagonal."""
    given = arguments.finite_array(name, value, ndim=(0, 1, 2))
    if given.shape not in ((), (size,), (size, size)):
        raise InputError(
            f"{name} must be {size} by {size}, as mu has {counted(size, 'value')}, "
            f"but its shape is {given.shape}."
        )
    matrix = given if given.ndim == 2 else np.eye(size) * given
    if not is_positive_definite(matrix):
        raise InputError(
            f"{name} must be symmetric and positive definite, and not nearly singular."
        )
    return arguments.finite_array(name, (matrix + matrix.T) / 2)


def is_positive_definite(matrix: Floats) -> bool:
    """Whether it is symmetric and safely positive definite, whatever the units of its columns."""
    if not (np.diag(matrix) > 0).all():
        return False
    scales = np.sqrt(np.diag(matrix))
    correlation = matrix / scales / scales[:, None]
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-8):
        return False
    try:
        return bool(np.diag(np.linalg.cholesky(correlation)).min() ** 2 > _LEAST_UNEXPLAINED)
    except np.linalg.LinAlgError:
        return False


def names(name: str, given: Any, size: int) -> Names:
    """Distinct names for the entries of a vector, if any are given."""
    if given is None:
        return None
    clean = tuple(map(str, given)) if np.iterable(given) and not isinstance(given, str) else ()
    if not len(clean) == len(set(clean)) == size:
        raise InputError(f"{name} must be {counted(size, 'distinct name')}, not {given!r}.")
    return clean


def labels(given: Names, size: int) -> list[str]:
    """The names, or else the positions."""
    return list(given or map(str, range(size)))


def name_parameters(family: Any, *fields: str) -> None:
    """Put a new prior's labelled parameters in the order of its names, or let them supply those."""
    for field in fields:
        value = getattr(family, field)
        if not is_labelled(value):
            continue
        if family.names is None and not is_numbering(value.index):
            object.__setattr__(family, "names", tuple(value.index))
        known = None if family.names is None else names("names", family.names, len(value))
        object.__setattr__(family, field, in_order(field, value, known))


def in_order(name: str, value: Any, known: Names) -> Any:
    """A labelled vector or square matrix with every axis in the order of the ``known`` names."""
    if is_labelled(value):
        wanted = known or value.index
        for axis in range(value.ndim):
            value = by_name(name, value, "the prior's names", wanted, axis)
    return value


def labelled(name: str, value: Any, known: Names, width: int) -> tuple[Any, Names]:
    """Data with its columns in the order of the ``known`` names, and the names to use from now on.

    Two batches may list the same labels in different orders, as ``value_counts`` does.
    """
    table = framed(value)
    if isinstance(table, Mapping):
        aligned = same_rows({f"{name}[{label!r}]": column for label, column in table.items()})
        columns = list(zip(table, aligned, strict=True))
    elif isinstance(table, pd.DataFrame) or (isinstance(table, pd.Series) and width > 1):
        columns = list(table.items())
    else:
        return value, known
    by_label = {str(label): column for label, column in columns}
    if len(by_label) != width or len(columns) != width:
        raise InputError(
            f"{name} must have {counted(width, 'distinct label')}, one for each entry of the "
            f"prior, but has {listed([str(label) for label, _ in columns]) or 'none'}."
        )
    wanted = known or tuple(by_label)
    order = name_order(name, [label for label, _ in columns], "the prior's names", wanted)
    ordered = [arguments.finite_array(f"{name}[{columns[i][0]!r}]", columns[i][1]) for i in order]
    return arguments.finite_array(name, ordered).T, wanted
