"""Scoring the predictions in a file against its column of true values."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from ab_pymc import arguments
from ab_pymc.errors import InputError
from ab_pymc.messages import option
from ab_pymc.metrics.metric import Predictions
from ab_pymc.tables.columns import is_numeric
from ab_pymc.tables.frames import table_of
from ab_pymc.tables.losses import LOSSES, loss_table
from ab_pymc.tables.results import Results, as_text
from ab_pymc.tables.table import Table
from ab_pymc.wording import counted, quoted

UNSCORED = object()  # in place of a loss: keep the predictions, for a metric


def as_predictions(results: Results, name: str, missing: str) -> Predictions:
    """The predictions themselves, as labels if any is text and as numbers otherwise."""
    results = _with_known_truth(results, name, missing)
    truth, predictions = results.facts["truth"], results.values
    is_text = not all(is_numeric(column) for _, column in predictions.items())
    if is_text and is_numeric(truth):
        table_of(results)  # names the faulty cell
    truth = truth if is_numeric(truth) else as_text(truth)
    if is_text:
        predictions = predictions.apply(as_text)
    labelled = table_of(replace(results, values=predictions.isna().astype(float)))
    named = {model: column.to_numpy() for model, column in predictions.items()}
    kept = {field: getattr(labelled, field) for field in ("groups", "strata", "ids", "notes")}
    table = Predictions.of(named, truth.to_numpy(), "function", **kept)
    return table._part(_parts=labelled._parts)


def check_loss(truth: str | None, loss: Any) -> None:
    """Refuse a loss that is unknown, or that has no truth to be measured against."""
    if loss is not None and loss is not UNSCORED:
        arguments.choice("loss", loss, LOSSES)
        if truth is None:
            raise InputError(f"A loss needs the true values. Name them with {option('truth')}.")


def scored(results: Results, name: str, loss: str | None, missing: str) -> Results:
    """The losses of predictions that have no gaps. Labels need no ``loss``: it is zero-one."""
    results = _with_known_truth(results, name, missing)
    truth, predictions = results.facts["truth"], results.values
    labels = not is_numeric(truth)
    if loss is None and not labels:
        raise InputError(
            f"Say how to score the predictions with {option('loss')}: 'zero-one' for labels, "
            "'squared' or 'absolute' for numbers, 'log' or 'brier' for probabilities. Or "
            "name a metric such as f1 or auc, with --measure (compare_metric)."
        )
    loss, classes, note = loss or "zero-one", None, "."
    if loss == "zero-one":
        if labels or not all(is_numeric(column) for _, column in predictions.items()):
            truth, predictions = as_text(truth), predictions.apply(as_text)
    else:
        numbers = (
            predictions if loss in ("log", "brier") else pd.concat([predictions, truth], axis=1)
        )
        ids = numbers.index if results.has_ids else None
        Table(numbers.to_numpy(), list(numbers.columns), ids=ids)  # names a faulty cell
    if loss in ("log", "brier"):
        truth = as_text(truth) if labels else truth
        classes = _two_classes(truth, name)
        note = f", each taken as the probability that it is {str(classes[1])!r}."
    columns = {model: column.to_numpy() for model, column in predictions.items()}
    table = loss_table(columns, truth.to_numpy(), loss, classes=classes)
    values = pd.DataFrame(table.values, predictions.index, predictions.columns)
    losses = Results(values, results.facts, results.notes, None, False)
    if (whole := results.whole) is not None:
        # Any prediction will do in a gap, whose loss is blanked again.
        whole = whole.rows(whole.facts["truth"].notna().to_numpy())
        given = whole.values.dropna(axis=1, how="all")
        with suppress(InputError):  # what was dropped may be past scoring
            filled = scored(replace(whole, values=given.ffill().bfill()), name, loss, missing)
            losses = replace(losses, whole=Results(filled.values.where(given.notna().to_numpy())))
    return losses.noting(f"The values are the {loss} losses of predictions of {name!r}{note}")


def _with_known_truth(results: Results, name: str, missing: str) -> Results:
    known = results.facts["truth"].notna().to_numpy()
    if known.all():
        return results
    lost = counted(int((~known).sum()), "example")
    if missing != "drop-examples" or known.sum() < 2:
        raise InputError(
            f"{results.place(int(known.argmin()))}, column {name!r} is missing. Fill it in, or "
            f"give {option('missing', 'drop-examples')} to lose {lost}."
        )
    return results.rows(known).noting(f"Dropped {lost} for lack of a true value.")


def _two_classes(truth: pd.Series, name: str) -> list[Any]:
    classes = sorted(truth.unique().tolist())
    if set(classes) <= {0, 1}:
        return [0, 1]
    if len(classes) != 2:
        raise InputError(
            f"One probability a predictor suits two classes, but {name!r} holds {quoted(classes)}. "
            "For more, give ab.loss_table a matrix of probabilities for each predictor."
        )
    return classes
