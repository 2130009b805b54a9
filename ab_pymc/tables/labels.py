"""Labels, and the one policy for labelled input: it is matched by label, or refused.

Only labels that cannot be matched and may mean nothing, such as pandas' own row numbers, are paired
by position. Plain lists and arrays always are.
"""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ab_pymc.errors import InputError
from ab_pymc.tables import limits
from ab_pymc.wording import listed

_ONE_KIND = ("string", "bytes", "integer", "floating", "mixed-integer-float", "boolean")
type Order = NDArray[np.intp]
# Where whole numbers do not plainly match: "decide" pairs by position if nothing else is possible,
# and "accept" also takes the numbers that a filter leaves.
type IfNumbered = Literal["decide", "refuse", "accept"]


def as_pandas(frame: object) -> pd.DataFrame | None:
    """Any library's frame as a pandas one with the same names, or None if it is no frame."""
    if isinstance(frame, pd.DataFrame):
        return frame
    import narwhals.stable.v2 as nw  # here, so that reading a file does not wait for it

    table = nw.from_native(frame, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        return None
    limits.check_shape(*table.shape)
    return table.to_pandas()


def as_labels(labels: Any) -> NDArray[Any]:
    """Labels as an array, each still what it was: NumPy would turn NaN or 1 beside text into text.

    Bytes become text, and so does a tuple, which is one label in several parts.
    """
    if isinstance(labels, list | tuple) and not any(isinstance(x, list) for x in labels[:1]):
        is_mixed = pd.api.types.infer_dtype(labels, skipna=False) not in _ONE_KIND
        if is_mixed and all(
            np.isscalar(x) or x is None or x is pd.NA or type(x) is tuple for x in labels
        ):
            labels = pd.Series(list(labels), dtype=object)
    array = np.asarray(labels)
    if array.dtype.kind == "S":
        return np.char.decode(array, errors="backslashreplace")
    if (
        array.dtype.kind == "O"
        and array.ndim == 1
        and any(isinstance(x, bytes | tuple) for x in array)
    ):
        return np.array([_label(x) if isinstance(x, bytes | tuple) else x for x in array], object)
    return array


def levels_of(labels: Any, rows: int) -> list[Any]:
    """Each level of nested labels, given as a frame, a matrix or a list of levels; or the one."""
    if isinstance(labels, pd.DataFrame) and labels.shape[1]:
        return [column for _, column in labels.items()]
    is_list = isinstance(labels, list | tuple) and 0 < len(labels) != rows
    if is_list and all(np.shape(level) == (rows,) for level in labels):
        return list(labels)
    matrix = as_labels(labels) if isinstance(labels, list | np.ndarray) else np.empty(0)
    return list(matrix.T) if matrix.ndim == 2 and matrix.shape[1] else [labels]


def as_text(labels: pd.Series) -> pd.Series:
    """Labels as text, in which 7, 7.0 and "7" are one label. Missing ones stay missing."""
    if isinstance(labels.dtype, pd.StringDtype) or labels.dtype.kind in "iu":
        return labels.astype("str")
    return labels.astype(object).map(_label, na_action="ignore").astype("str")


def framed(value: Any) -> Any:
    """Another library's frame as a pandas one, and anything else as it is."""
    frame = as_pandas(value)
    return value if frame is None else frame


def is_labelled(value: object) -> bool:
    """Whether it has a pandas index."""
    return isinstance(value, pd.Series | pd.DataFrame)


def is_numbering(labels: pd.Index) -> bool:
    """Whether these are 0, 1, 2, ..., which pandas gives to whatever has no labels."""
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))


def matching(labels: pd.Index, wanted: pd.Index) -> Order | None:
    """Where each of ``wanted`` is in ``labels``; None unless the two match one to one."""
    if labels.equals(wanted):
        return np.arange(len(wanted))
    if len(labels) == len(wanted):
        # As text too, since a header read from a file holds "1" for the label 1.
        for ours, theirs in ((labels, wanted), (_texts(labels), _texts(wanted))):
            place = {label: position for position, label in enumerate(ours)}
            found = [place.get(label, -1) for label in theirs]
            if -1 not in found and len(set(found)) == len(found):
                return np.array(found, dtype=np.intp)
    return None


def same_rows(values: Mapping[str, Any], if_numbered: IfNumbered = "decide") -> list[Any]:
    """The values, with the rows of each pandas one in the order of the first of those.

    The keys name them in messages. Lengths that differ are left for the caller to refuse.
    """
    aligned = dict(values)
    names = [name for name, value in values.items() if is_labelled(value)]
    for name in names[1:]:
        ours, wanted = values[name].index, values[names[0]].index
        if len(ours) == len(wanted) and not ours.equals(wanted):
            order = _row_order(f"{names[0]} and {name}", ours, wanted, if_numbered)
            aligned[name] = values[name].iloc[order]
    return list(aligned.values())


def refuse_by_position(labelled: Iterable[Any], others: Mapping[str, Any]) -> None:
    """Where the predictors' rows come in several orders, a list or an array could be in any."""
    indexes = [each.index for each in labelled if is_labelled(each)]
    if all(index.equals(indexes[0]) for index in indexes):
        return
    for name, value in others.items():
        if not (value is None or np.isscalar(value) or is_labelled(value)):
            raise InputError(
                f"The pandas indexes come in different orders, so the rows of {name}, which has "
                "none, could be in either. Make it a Series with the index that it follows."
            )


def name_order(
    what: str,
    labels: Iterable[Any],
    whose: str,
    wanted: Iterable[Any],
    *,
    loosely: bool = False,
) -> Order:
    """Where each of the ``wanted`` classes, features or predictors is among ``labels``.

    ``loosely`` sets aside what all of one side's names share, so "p_cat, p_dog" match "cat, dog".
    """
    ours, theirs = _index(labels), _index(wanted)
    if (order := matching(ours, theirs)) is not None:
        return order
    if len(ours) == len(theirs):
        if is_numbering(ours):
            return np.arange(len(ours))
        if loosely and (order := matching(_stems(ours), _stems(theirs))) is not None:
            return order
    raise InputError(
        f"{what} is labelled {_shown(ours)}, but {whose} are {_shown(theirs)}. Give the same "
        "labels, or a plain array in that order."
    )


def by_name(what: str, value: Any, whose: str, wanted: Iterable[Any], axis: int = -1) -> Any:
    """A pandas value with one axis in the order of ``wanted``; anything else as it is.

    Lengths that differ are left for the caller to refuse.
    """
    theirs = _index(wanted)
    if not is_labelled(value) or value.shape[axis] != len(theirs):
        return value
    ours = value.axes[axis]
    order = name_order(what, ours, whose, theirs, loosely=True)
    if is_numbering(ours) and (order != ours).any():
        raise InputError(
            f"{what} is labelled 0, 1, 2, ..., which may be only pandas' numbering, but {whose} "
            f"are {_shown(theirs)}. Give it as a plain array in that order."
        )
    return value.take(order, axis=axis % value.ndim)


def _row_order(both: str, ours: pd.Index, wanted: pd.Index, if_numbered: IfNumbered) -> Order:
    differ = f"The pandas indexes differ: {both} have"
    remedy = "Align them with reindex, or give plain arrays to pair the rows by position."
    # pd.Series(model.predict(shuffled)) is numbered afresh, and its numbers name no row.
    is_numbered = is_numbering(ours) or is_numbering(wanted)
    if (order := matching(ours, wanted)) is not None:
        if is_numbered and if_numbered != "accept":
            raise InputError(
                f"{differ} the same row numbers in different orders, which may or may not name "
                f"the same examples. {remedy}"
            )
        return order
    if set(ours) == set(wanted):
        raise InputError(f"{differ} repeated row labels, in different orders. {remedy}")
    are_parts = "i" in (ours.dtype.kind, wanted.dtype.kind) and not _overlap(ours, wanted)
    if not {"refuse": False, "decide": is_numbered, "accept": is_numbered or are_parts}[
        if_numbered
    ]:
        raise InputError(f"{differ} different row labels. {remedy}")
    return np.arange(len(ours))


def _stems(labels: pd.Index) -> pd.Index:
    """The labels without the start and the end that they all share."""
    texts = _texts(labels)
    for _ in ("start", "end"):
        shared = len(list(takewhile(lambda x: len(set(x)) == 1, zip(*texts, strict=False))))
        texts = [text[shared:][::-1] for text in texts]
    return pd.Index(texts)


def _index(labels: Iterable[Any]) -> pd.Index:
    return labels if isinstance(labels, pd.Index) else pd.Index(list(labels), tupleize_cols=False)


def _texts(labels: pd.Index) -> list[str]:
    return [str(label) for label in labels]


def _overlap(ours: pd.Index, theirs: pd.Index) -> bool:
    return bool(set(ours) & set(theirs) or set(_texts(ours)) & set(_texts(theirs)))


def _shown(labels: pd.Index) -> str:
    return listed(_texts(labels)) or "none"


def _label(value: Any) -> str:
    if isinstance(value, tuple):
        return " / ".join(map(_label, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    whole = isinstance(value, bool | np.bool_) or (isinstance(value, float) and value.is_integer())
    return str(int(value) if whole else value)
