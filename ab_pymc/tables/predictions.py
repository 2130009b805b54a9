"""Predictions as users give them: labels, numbers or probabilities, by predictor."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.messages import ask
from ab_pymc.tables.columns import is_crossed
from ab_pymc.tables.labels import as_labels, by_name, framed, refuse_by_position, same_rows
from ab_pymc.tables.names import role_of
from ab_pymc.tables.table import Table
from ab_pymc.wording import quoted

_SUM_TOLERANCE = 1e-3  # probabilities that were saved to a few decimals


class Predictions(Table):
    """A table whose values are predictions of ``truth``. Labels are their places in ``classes``.

    Predictions that are ``vectors`` are examples by predictors by entries. ``values`` then holds
    the entry of the true class if there is one for each class, and otherwise the entries' mean.
    """

    truth: Floats
    classes: tuple[Any, ...]
    predicts_labels: bool
    vectors: Floats | None = None
    _BY_ROW: ClassVar[tuple[str, ...]] = (*Table._BY_ROW, "truth", "vectors")
    _BY_RESULT: ClassVar[tuple[str, ...]] = (*Table._BY_RESULT, "vectors")

    @classmethod
    def of(cls, named: Mapping[str, Any], truth: Any, kind: str, **fields: Any) -> Self:
        """``kind`` is what the metric takes, or "function" to tell it from the values."""
        has_vectors = any(np.ndim(each) > 1 for each in named.values())
        if truth is None and not (has_vectors and kind == "function"):
            raise InputError("truth is missing. Give the true label or value of each example.")
        if kind == "class scores" or (has_vectors and kind == "function"):
            return cls._of_vectors(named, truth, kind, **fields)
        if has_vectors:
            raise InputError(
                "This metric takes one value an example, and not a vector. Give the labels, or "
                "one class's scores. Vectors are for 'macro-auc', and for a function of your own."
            )
        truth = labels_of("truth", truth)
        for name, column in named.items():
            if len(labels_of(f"the predictions of {name!r}", column)) != len(truth):
                raise InputError(
                    f"{name!r} has {len(column):,} predictions for {len(truth):,} examples. "
                    "Give one for each."
                )
        columns = [as_labels(column) for column in named.values()]
        if kind == "function":
            is_label = [each.dtype.kind not in "f" for each in (truth, *columns)]
            are_numbers = all(each.dtype.kind in "iuf" for each in (truth, *columns))
            kind = "labels" if all(is_label) else "numbers" if are_numbers else "scores"
        classes: Any = pd.Index([])
        if kind == "labels":
            _refuse_non_labels(dict(zip(named, columns, strict=True)), truth)
            labels = np.concatenate([each.astype(object) for each in (truth, *columns)])
            codes, classes = _coded(labels)
            truth, *columns = codes.reshape(-1, len(truth))
        elif kind == "scores":
            truth, classes = _coded_truth(truth)
        truth = arguments.finite_array("truth", truth)
        table = cls(np.column_stack(columns), list(named), **fields)
        return table._part(truth=truth, classes=tuple(classes), predicts_labels=kind == "labels")

    @classmethod
    def _of_vectors(cls, named: Mapping[str, Any], truth: Any, kind: str, **fields: Any) -> Self:
        first = next(iter(named.values()))
        truth = np.arange(1.0 * len(first)) if truth is None else labels_of("truth", truth)
        classes: list[Any] = []
        if kind != "function" or truth.dtype.kind != "f":
            truth, classes = _coded_truth(truth)
        if kind != "function" and all(np.ndim(each) == 1 for each in named.values()):
            named = _by_class(named, classes)
            said = f"The columns are the scores that {quoted(named)} give to each class."
            fields["notes"] = (*fields.get("notes", ()), said)
        # Only a frame's labels can say which entry is which, and all must mean the same.
        frames = [each.columns for each in named.values() if isinstance(each, pd.DataFrame)]
        entries = pd.Index(classes) if kind != "function" or not frames else frames[0]
        shape = len(truth), len(classes) if kind != "function" else np.shape(first)[-1]
        matrices = []
        for name, each in named.items():
            if np.shape(each) != shape:
                what = "entries" if kind == "function" else f"the classes {quoted(classes)}"
                raise InputError(
                    f"{name!r} has predictions of shape {np.shape(each)}. Give examples by {what}, "
                    f"which is {shape}."
                )
            ordered = in_class_order(name, each, entries)
            matrices.append(arguments.finite_array(f"the predictions of {name!r}", ordered))
        vectors, truth = np.stack(matrices, axis=1), arguments.finite_array("truth", truth)
        values = vectors.mean(axis=2)
        if len(classes) == shape[1]:
            values = vectors[np.arange(len(truth)), :, truth.astype(int)]
        own = {"truth": truth, "classes": tuple(classes), "predicts_labels": False}
        return cls(values, list(named), **fields)._part(vectors=vectors, **own)

    def for_metric(self, kind: str) -> Self:
        """The same predictions, read as a metric of this ``kind`` takes them."""
        truth, columns = self.as_given()
        fields = "groups", "strata", "nesting", "ids", "notes", "warnings"
        kept = {name: getattr(self, name) for name in fields}
        named = dict(zip(self.names, columns, strict=True))
        return self.of(named, truth, kind, **kept)._part(_parts=self._parts)

    @property
    def columns(self) -> Floats:
        """Along the first axis, each predictor's predictions."""
        return self.values.T if self.vectors is None else self.vectors.swapaxes(0, 1)

    def _row_contents(self) -> Floats:
        predicted = self.values if self.vectors is None else self.vectors
        return np.column_stack([self.truth, predicted.reshape(len(predicted), -1)])

    def as_given(self) -> tuple[Any, list[Any]]:
        """The truth and each predictor's column, with their own labels."""
        labels = pd.Series(self.classes).to_numpy()
        truth = labels[self.truth.astype(int)] if self.classes else self.truth.copy()
        columns = self.columns
        return truth, list(labels[columns.astype(int)] if self.predicts_labels else columns.copy())

    def to_frame(self) -> pd.DataFrame:
        """A copy of the predictions, with the ids as index."""
        named = dict(zip(self.names, self.as_given()[1], strict=True))
        if self.vectors is None:
            return pd.DataFrame(named, self.ids)
        return pd.concat({name: pd.DataFrame(x, self.ids) for name, x in named.items()}, axis=1)


def named_predictions(predictions: Any, index_of: Any = None) -> dict[str, Any]:
    """Predictions by name, from a dict, a frame, or an array whose second axis is the predictors.

    Their rows are in the order of ``index_of``, or else of the first that has labels. A frame of
    class probabilities stays a DataFrame, for :func:`in_class_order`; the rest become arrays.
    """
    table = framed(predictions)
    if isinstance(table, pd.DataFrame):
        _refuse_long(table)
    if isinstance(table, pd.DataFrame | Mapping):
        pairs = list(table.items())
    else:
        array = np.asarray(predictions)
        if array.dtype.kind == "U":  # which may have been a NaN
            array = np.asarray(predictions, dtype=object)
        if array.ndim < 2:
            raise InputError("predictions must be examples by predictors, or a dict by name.")
        pairs = [(f"f{j + 1}", array[:, j]) for j in range(array.shape[1])]
    # Other libraries' frames have no row labels: the numbers that pandas gives them mean nothing.
    given = {str(n): v if table is predictions else v.to_numpy() for n, v in pairs}
    _, *columns = same_rows({"truth": index_of} | {repr(n): v for n, v in given.items()}, "refuse")
    refuse_by_position(given.values(), {"the truth": index_of})
    named = {
        name: values if isinstance(values, pd.DataFrame) else np.atleast_1d(_as_array(values))
        for name, values in zip(given, map(framed, columns), strict=True)
    }
    if not named or len(named) < len(pairs):
        raise InputError("predictions must hold predictors, each with a name of its own.")
    return named


def in_class_order(name: str, predicted: Any, classes: pd.Index) -> NDArray[Any]:
    """One predictor's predictions as an array, with a frame's columns matched to the classes."""
    return np.asarray(by_name(repr(name), predicted, "the classes", classes))


def labels_of(what: str, labels: Any) -> NDArray[Any]:
    """One label or value an example, none of them missing."""
    array = as_labels(labels)
    if array.ndim != 1 or len(array) == 0:
        raise InputError(f"Expected one value an example in {what}, not shape {array.shape}.")
    if (missing := pd.isna(array)).any():
        raise InputError(f"Row {missing.argmax() + 1} of {what} is missing. Remove that example.")
    return array


def class_list(classes: ArrayLike | None, labels: NDArray[Any]) -> pd.Index:
    """The classes as given, or else the sorted labels; labels of 0 or 1 imply both."""
    if classes is not None:
        known = pd.Index(labels_of("classes", classes))
        if not known.is_unique:
            raise InputError("classes names a class twice. Name each once.")
        return known
    try:
        known = pd.Index(pd.unique(labels)).sort_values()
    except TypeError:
        raise InputError("The labels mix text and numbers. Make them all one kind.") from None
    if len(known) == 1 and known[0] in (0, 1):
        return pd.Index(np.array([0, 1]).astype(labels.dtype))
    return known


def positions(what: str, labels: NDArray[Any], classes: pd.Index) -> NDArray[np.intp]:
    """Where each label stands among the classes. True and 1 are the same label."""
    position_of = {label: position for position, label in enumerate(classes)}
    codes, distinct = pd.factorize(labels)
    for label in distinct.tolist():
        if label not in position_of:
            raise InputError(
                f"{label!r} in {what} is not one of the classes {classes.tolist()[:10]}. "
                "Name them all, in order, in classes."
            )
    return np.array([position_of[label] for label in distinct.tolist()])[codes]


def class_probabilities(what: str, predicted: ArrayLike, classes: int | None = None) -> Floats:
    """Examples by classes. A single column is the probability of the second of two classes."""
    probabilities = arguments.finite_array(what, predicted, ndim=(1, 2))
    if probabilities.min() < -1e-9 or probabilities.max() > 1 + 1e-6:
        raise InputError(f"Expected probabilities from 0 to 1 in {what}. Divide percent by 100.")
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    if classes is not None and probabilities.shape[1] != classes:
        raise InputError(
            f"There are {classes} classes, but {what} give probabilities for "
            f"{probabilities.shape[1]}. Give a column for each, and name them in classes."
        )
    if (gaps := np.abs(probabilities.sum(axis=1) - 1)).max() > _SUM_TOLERANCE:
        raise InputError(f"Row {gaps.argmax() + 1} of {what} does not sum to 1. Normalise it.")
    return probabilities.clip(0, 1)


def place_of(positive: Any, classes: list[Any]) -> int:
    """Where the positive class is among the classes. A command gives every label as text."""
    for place, label in enumerate(classes):
        as_number = [f"{label:g}", str(float(label))] if type(label) in (int, float) else []
        if positive in {label, str(label), *as_number}:
            return place
    raise InputError(f"The positive class {positive!r} is not among {quoted(classes)}.")


def two_classes(truth: NDArray[Any], chances: Mapping[str, Floats], positive: Any) -> list[Any]:
    """The two classes, the second being that of which each predictor gives the probability."""
    classes = class_list(None, truth).tolist()
    if len(classes) != 2:
        raise InputError(
            f"One probability suits two classes, but there are {len(classes)} classes. "
            "For more, give ab.loss_table a matrix of probabilities for each predictor."
        )
    if positive is not None:
        return classes if place_of(positive, classes) else classes[::-1]
    is_second = (truth == classes[1]).astype(float)
    table = pd.DataFrame(chances)
    usual = [str(label).lower() for label in classes] == ["no", "yes"]
    usual = usual or classes in ([0, 1], [-1, 1])
    # Probabilities that all fall as the class occurs, by three standard errors, are the other's.
    with np.errstate(divide="ignore", invalid="ignore"):
        agreement = table.corrwith(pd.Series(is_second)).max()
    if (not usual and table.notna().any(axis=None)) or agreement < -3 / np.sqrt(len(truth)):
        readings = []
        for label, happened in ((classes[0], 1 - is_second), (classes[1], is_second)):
            brier = (table.sub(happened, axis=0) ** 2).mean()
            meaning = f"{brier.idxmin()!r} leads, with a Brier loss of {brier.min():.3g}"
            readings.append((meaning, {"positive": label}))
        ask("Of which class are these the probabilities?", *readings)
    return classes


def refuse_other_kinds(what: str, predicted: NDArray[Any], truth: NDArray[Any]) -> None:
    """A predicted label may be one that is never true, but must be of the truth's kind."""
    strangers = predicted[pd.Index(pd.unique(truth.astype(object))).get_indexer(predicted) < 0]
    is_text = isinstance(truth[0], str)
    for label in pd.unique(strangers):
        if isinstance(label, str) != is_text or not (is_text or float(label).is_integer()):
            raise InputError(
                f"This compares labels, but {what} hold {label} where the truth holds "
                f"{'text' if is_text else 'labels'} such as {truth[0]}. Write them as the truth is "
                "written. For probabilities use the loss 'brier' or 'log', or the metric 'auc'; "
                "for numbers, 'squared' or 'absolute'."
            )


def long_model_column(frame: pd.DataFrame) -> str | None:
    """The column that names the models, if the frame has a row for each example and model."""
    if len(frame) <= 4 or not frame.columns.is_unique:
        return None
    models = [name for name in frame if role_of(str(name)) == "model"]
    crossed = (m for m in models for n in frame if n != m and is_crossed(frame, m, [n]))
    return next(crossed, None)


def _refuse_long(frame: pd.DataFrame) -> None:
    if (model := long_model_column(frame)) is not None:
        raise InputError(
            f"This table has a row for each example and {model!r}, but predictions need a column "
            "for each predictor. Give ab.read_table(frame, truth=, loss=), or name the column of "
            f"true values to compare_metric, or give frame.pivot(columns={model!r}, ...)."
        )


def _as_array(values: Any) -> NDArray[Any]:
    """Rows of probabilities stay a matrix, though they be tuples."""
    is_matrix = isinstance(values, list | tuple) and np.ndim(values[:1]) > 1
    return (
        np.asarray(values)
        if is_matrix and np.asarray(values).dtype.kind == "f"
        else as_labels(values)
    )


def _refuse_non_labels(named: Mapping[str, NDArray[Any]], truth: NDArray[Any]) -> None:
    if truth.dtype.kind == "f" and (truth % 1).any():
        raise InputError("This metric compares labels, but the truth holds fractions. Use 'rmse'.")
    for name, column in named.items():
        refuse_other_kinds(f"the predictions of {name!r}", column, truth)


def _by_class(columns: Mapping[str, Any], classes: list[Any]) -> dict[str, Floats]:
    """Matrices by predictor, from columns such as svm_cat and svm_dog."""
    endings = "|".join(re.escape(str(label)) for label in classes)
    found: dict[str, dict[str, Any]] = {}
    for name, column in columns.items():
        if parts := re.fullmatch(rf"(.+?)[\W_]({endings})", name):
            found.setdefault(parts[1], {})[parts[2]] = column
    if len(found) * len(classes) != len(columns) or any(
        len(x) < len(classes) for x in found.values()
    ):
        raise InputError(
            f"This metric needs each predictor's score for each of the classes {quoted(classes)}. "
            f"Give it a matrix, or a column for each class, named like 'svm_{classes[0]}'. For a "
            "single score and two classes, use 'auc'."
        )
    return {name: np.column_stack([own[str(x)] for x in classes]) for name, own in found.items()}


def _coded_truth(truth: NDArray[Any]) -> tuple[Any, list[Any]]:
    """A file's classes have been read as numbers, which must not turn 1 into 1.0."""
    is_whole = truth.dtype.kind == "f" and (truth == truth.clip(-1e15, 1e15).round()).all()
    return _coded((truth.astype(int) if is_whole else truth).astype(object))


def _coded(labels: Any) -> tuple[Any, list[Any]]:
    try:
        codes, classes = pd.factorize(labels, sort=True)
    except TypeError:
        raise InputError("The labels mix text and numbers. Make them all one kind.") from None
    return codes, [getattr(each, "item", lambda x=each: x)() for each in classes]
