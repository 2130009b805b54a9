"""From a long table, a wide table or ``cv_results_`` to scores by data set and fold.

Columns, totals and the direction follow the rules of :mod:`ab_pymc.tables`.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.errors import InputError
from ab_pymc.messages import ask, note, option, warn
from ab_pymc.tables import columns, limits, long
from ab_pymc.tables.choices import Choices, among, chosen, find, refuse_unused, spelled_alike
from ab_pymc.tables.columns import Roles, assign_roles, decoded, is_text
from ab_pymc.tables.frames import as_frame
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.layouts import flatten, hidden_model_column, refuse_empty
from ab_pymc.tables.names import direction_of, is_unnamed, role_of
from ab_pymc.tables.predictors import ask_about_percent, predictors_of
from ab_pymc.tables.results import Results, as_numbers, not_a_number
from ab_pymc.tables.table import MAX_MAGNITUDE
from ab_pymc.tables.totals import without_totals
from ab_pymc.wording import quoted

# Without a column of runs, more folds than this may well be several runs numbered through.
MOST_UNQUESTIONED_FOLDS = 10
SPLIT = re.compile(r"(?i)split[ _]?(\d+)[ _]test[ _](.+)")
_PLACES = ("dataset", "run", "fold")
_NUMBERED_FOLD = r"(?i)(fold|split|cv|resample)[ _-]?\d+.*"
_OF_A_SEARCH = re.compile(r"(?i)(split ?\d+|mean|std|rank|param)[ _].*|params|iter|n.resources")

type Keys = dict[str, str]  # the columns that name the data set, run, fold and algorithm


def as_fold_scores(table: object, choices: Choices, named: Keys) -> FoldScores:
    """Interpret a frame, a dict of columns, an array or ``cv_results_``."""
    whole, from_index = _as_frame(table)
    keys = {role: find(name, whole.columns) for role, name in named.items()}
    choices = replace(choices, id_column=tuple(keys.values()), labels=from_index)
    frame = whole.drop(columns=among(choices.ignore, whole))
    refuse_empty(frame)
    if any(map(SPLIT.fullmatch, frame)):
        frame, keys, scores = _from_search(frame, keys, choices)
    else:
        frame, keys, scores = _from_table(without_totals(frame, choices), keys, choices)
    refuse_empty(frame)  # again, since every row may have been a summary
    wide = _by_algorithm(frame, keys, scores)
    refuse_unused(choices, wide.columns, [whole])
    wide = wide[chosen(list(wide), choices, "algorithm")]
    numbers = as_numbers(wide)
    if (bad := (wide.notna() & ~(numbers.abs() <= MAX_MAGNITUDE)).to_numpy()).any():
        row, column = np.argwhere(bad)[0]
        where, cell = "data set {}, run {}, fold {}".format(*wide.index[row]), wide.iat[row, column]
        fault = not_a_number(cell) if isinstance(cell, str) else "is not a finite number."
        raise InputError(
            f"The score of {wide.columns[column]!r} at {where} {fault} Give one plain number, or "
            "leave the cell empty."
        )
    ask_about_percent(numbers, choices)
    return _by_dataset(numbers, keys, scores, "fold" in named)


def folds_across(names: list[str]) -> list[str]:
    """The columns that are a fold each, if any are."""
    found = [name for name in names if re.fullmatch(_NUMBERED_FOLD, name)]
    numbers = [name for name in names if name.isdecimal()]
    counting = [int(name) - int(numbers[0]) for name in numbers] == list(range(len(numbers)))
    found = found or (numbers if counting else [])
    return found if len(found) > 1 else []


def _as_frame(table: Any) -> tuple[pd.DataFrame, tuple[str, ...]]:
    if (frame := as_frame(table)) is None:
        try:
            frame = pd.DataFrame(table, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The scores must be a table, like a DataFrame ({error}).") from None
        limits.check_shape(*frame.shape)
        frame.columns = [f"f{column + 1}" for column in range(frame.shape[1])]
    frame, from_index = flatten(frame)
    columns.refuse_duplicates(list(frame.columns))
    return frame, from_index


def _from_table(
    frame: pd.DataFrame, keys: Keys, choices: Choices
) -> tuple[pd.DataFrame, Keys, Results]:
    """The rows, the keys, and the columns of scores: one, or one an algorithm, or one a fold."""
    model = long.model_column(frame, choices) or _unnamed_model_column(frame, choices)
    if model is None:
        roles = assign_roles(frame, choices)
        scores = predictors_of(frame, roles, choices)
        keys = _keys(frame, keys, roles, [])
    else:
        frame, choices, measured = long.one_metric(frame, choices)
        value = tuple(among([choices.metric or ""], frame))
        roles = assign_roles(
            frame, replace(choices, labels=(model, *choices.labels), predictors=value)
        )
        across = [] if choices.metric else folds_across(roles.values)
        keys = _keys(frame, keys | {"algorithm": model}, roles, across)
        if across and "fold" not in keys:
            scores = decoded(frame[across], choices, measured)
        elif len(keys) == 1 and frame[model].is_unique and len(roles.values) > 1 and not value:
            raise InputError(
                f"Each algorithm has one row, and a score in each of {quoted(roles.values)}. If "
                "those are data sets, transpose the table, so that each is a row. If they are "
                "measures, give every fold's score."
            )
        else:
            place = [frame[name] for role, name in keys.items() if role != "algorithm"]
            turn = frame.groupby([frame[model], *place], dropna=False).cumcount()
            places = pd.Index(frame.groupby([*place, turn], dropna=False).ngroup())
            name = long.value_column(frame, roles.values, places, frame[model], choices)
            scores = decoded(frame[[name]], choices, measured or name)
    if unused := _unused(frame, keys, scores):
        note(f"Left out {quoted(unused)}.")
    return frame, keys, scores


def _unnamed_model_column(frame: pd.DataFrame, choices: Choices) -> str | None:
    """Ask if the algorithms seem to be rows, though no plain header says so."""
    roles = assign_roles(frame, choices)
    if choices.predictors:
        return None
    if not (across := [n for n in roles.values if re.fullmatch(_NUMBERED_FOLD, n)])[1:]:
        return hidden_model_column(frame, roles, choices)
    found = [name for name in frame if name not in across and role_of(name) not in _PLACES]
    text = f"Which column names the algorithms? {quoted(across, 2)} are named like folds."
    long.ask_model_column(
        text, frame, found, choices, ("they are the algorithms", choices.comparing(across))
    )
    return next(iter(found), None)


def _unused(frame: pd.DataFrame, keys: Keys, scores: Results) -> list[str]:
    used = {*keys.values(), *scores.values}
    return [name for name in frame if name not in used and not is_unnamed(name)]


def _keys(frame: pd.DataFrame, given: Keys, roles: Roles, across: list[str]) -> Keys:
    """The keys that were given, and those that the other labels' headers and contents show."""
    keys, free = dict(given), [name for name in roles.labels if name not in given.values()]
    for role in _PLACES:
        names = [name for name in free if role_of(name) == role and role not in keys]
        names = [name for name in names if frame[name].nunique() > 1] or names[:1]
        if len(names) > 1:
            ask(
                f"Columns {quoted(names)} could each name the {role}.",
                *(
                    (f"{n!r} does", {f"{role}_column": n, "ignore": [x for x in names if x != n]})
                    for n in names
                ),
            )
        if names and not (across and role == "fold"):
            keys[role] = names[0]
    labels = [name for name in roles.labels if name not in keys.values()]
    text = [name for name in labels if is_text(frame[name])]
    for name in list(text):
        if as_text(frame[name]).dropna().str.fullmatch(_NUMBERED_FOLD).all() and "fold" not in keys:
            keys["fold"] = text.pop(text.index(name))
    if "fold" in keys and not frame.duplicated(list(keys.values())).any():
        # Text that is not needed to tell the rows apart is a remark, unless it has a pattern.
        text = [
            name for name in text if columns.is_patterned(frame.drop_duplicates(keys["fold"])[name])
        ]
    varying = [name for name in text if frame[name].nunique() > 1]
    if "dataset" not in keys and len(varying) > 1:
        ask(
            f"What do columns {quoted(varying)} name? If one names the algorithms, give "
            f"{option('algorithm_column')}.",
            *(
                (
                    f"{n!r} names the data sets",
                    {"dataset_column": n, "ignore": [x for x in varying if x != n]},
                )
                for n in varying[:4]
            ),
        )
    if "dataset" not in keys and (varying or text):  # a lone column of text, whatever its name
        keys["dataset"] = (varying or text)[0]
    if "run" in keys and "run" not in given:
        # A seed that each score has to itself pairs nothing, and makes no run of several folds.
        others = [name for role, name in keys.items() if role != "run"]
        place = [name for role, name in keys.items() if role != "algorithm"]
        runs = [keys[role] for role in ("dataset", "run") if role in keys]
        unshared = "algorithm" in keys and frame.duplicated(place).mean() < 0.25
        single = "fold" in keys and frame.groupby(runs)[keys["fold"]].nunique().median() == 1
        if (unshared and not across) or (single and not frame.duplicated(others).any()):
            del keys["run"]
    return keys


def _from_search(
    frame: pd.DataFrame, keys: Keys, choices: Choices
) -> tuple[pd.DataFrame, Keys, Results]:
    """The same for scikit-learn's ``cv_results_``, which has a row for each candidate."""
    retyped = [name for name in frame if _OF_A_SEARCH.fullmatch(name) and not name[0].islower()]
    frame = frame.rename(columns={name: "_".join(name.lower().split()) for name in retyped})
    splits = [match for name in frame if (match := SPLIT.fullmatch(name))]
    metrics = list(dict.fromkeys(match[2] for match in splits))
    if choices.metric is None and len(metrics) > 1:
        ask(
            f"The search scored {quoted(metrics, 12)}. Which is to be compared?",
            *((f"compares by {metric!r}", {"metric": metric}) for metric in metrics[:12]),
        )
    metric = find(choices.metric or metrics[0], metrics, "metric")
    note(f"Read as scikit-learn's cv_results_, by test {metric}.")
    added = frame[[name for name in frame if not _OF_A_SEARCH.fullmatch(name)]]
    models = [name for name in added if role_of(name) == "model"]
    models = [find(choices.model_column, added.columns)] if choices.model_column else models
    names = _candidates(frame)
    if names.duplicated().any() or keys:  # several searches in one table
        for name in models:
            names = as_text(added[name]) + " " + names
        added = added.drop(columns=models)
        keys = _keys(added, keys, assign_roles(added, Choices()), ["split"])
    places = [frame[name] for name in keys.values()] or [pd.Series(0, frame.index)]
    if "n_resources" in frame and "iter" in frame:
        # Each round of a halving search sees other data, so only one round's scores are paired.
        rounds = frame["iter"].where(frame.groupby([*places, "iter"])["iter"].transform("size") > 1)
        if rounds.isna().all():
            raise InputError(
                "No round of this halving search has two candidates to compare. Give its "
                "all_cv_results_, which holds the earlier rounds too."
            )
        frame = frame[rounds == rounds.groupby(places).transform("max")]
        note(f"Of this halving search, only round {frame['iter'].max()} is compared.")
    names = names[frame.index].reset_index(drop=True)
    frame = frame.reset_index(drop=True)
    twice = frame[list(keys.values())].assign(params=names).duplicated(keep=False)
    if twice.all() and names.any() and not choices.predictors:
        ask(
            "Every candidate has several rows. If they are searches on several data sets, add a "
            f"column that names those, and give {option('dataset_column')}.",
            ("each row is an algorithm", {"algorithms": "*"}),
        )
    names = names.mask(twice | (names == ""), (names + " #" + as_text(frame.index.to_series())))
    values = frame[[match[0] for match in splits if match[2] == metric]]
    # scikit-learn maximises every scorer, even a loss that was not negated for it by mistake.
    is_unnegated = direction_of(metric) is False and as_numbers(values).max().max() > 0
    scores = Results(
        values, metric=f"test {metric}", higher_is_better=None if is_unnegated else True
    )
    frame = frame[list(keys.values())].assign(params=names.str.strip())
    return frame, keys | {"algorithm": "params"}, scores


def _candidates(frame: pd.DataFrame) -> pd.Series:
    """Names such as "C=1, gamma=scale"."""
    if "params" in frame and frame["params"].notna().all():
        text = frame["params"].map(lambda params: " ".join(str(params).split()))
        text = text.str.replace(r"^\{|\}$", "", regex=True)
        text = text.str.replace(r"'(\w+)': ", r"\1=", regex=True)
        return text.str.replace(r"np\.\w+\(([^()]*)\)", r"\1", regex=True).str.replace("'", "")
    rows = (row.dropna().items() for _, row in frame.filter(regex="^param_").iterrows())
    names = [", ".join(f"{key[len('param_') :]}={value}" for key, value in row) for row in rows]
    return pd.Series(names, frame.index, dtype="str")


def _by_algorithm(frame: pd.DataFrame, keys: Keys, scores: Results) -> pd.DataFrame:
    """A column for each algorithm, and a row for each data set, run, fold and repeat."""
    rows = pd.DataFrame("1", frame.index, [*_PLACES, "algorithm"])
    for role, name in keys.items():
        if frame[name].hasnans:
            row = frame[name].isna().argmax() + 1
            raise InputError(f"Row {row} has nothing in column {name!r}. Fill it in.")
        rows[role] = as_text(frame[name])
        for text in spelled_alike(rows[role].unique(), f"{role}s"):
            warn("spelled-alike", text)
    groups = rows.groupby(list(rows), sort=False)
    # A column of fractions, such as a fit's time, is no label that could tell repeats apart.
    unused = [
        n for n in _unused(frame, keys, scores) if not (as_numbers(frame[[n]]) % 1).any(axis=None)
    ]
    _refuse_unclear_repeats(groups.size(), keys, unused)
    rows["repeat"] = groups.cumcount()  # rows that nothing else tells apart are paired in order
    index = [*_PLACES, "repeat"]
    if "algorithm" not in keys:
        return scores.values.set_axis(pd.MultiIndex.from_frame(rows[index]))
    across = scores.values.shape[1] > 1
    parts = [
        rows.assign(score=column, fold=name if across else rows["fold"])
        for name, column in scores.values.items()
    ]
    cells = pd.concat(parts, ignore_index=True)
    ids = pd.MultiIndex.from_frame(cells[index])
    return long.pivot(ids, cells["algorithm"], cells["score"], {}, Choices()).values


def _refuse_unclear_repeats(sizes: pd.Series, keys: Keys, unused: list[str]) -> None:
    """Repeats of a fold can only be runs that the table does not name, and then all alike."""
    uneven = sizes.groupby(level="dataset").transform("nunique") > 1
    unclear = (sizes > 1) & (uneven | ("fold" in keys and "run" in keys) | bool(unused))
    if unclear.any() and ("fold" in keys or "algorithm" in keys):
        found = zip(sizes.index.names, sizes[unclear].idxmax(), strict=True)
        place = ", ".join(f"{keys[role]} {label}" for role, label in found if role in keys)
        hint = f" Perhaps {quoted(unused)} tells them apart." if unused else ""
        options = ", ".join(option(f"{role}_column") for role in (*_PLACES, "algorithm"))
        raise InputError(
            f"There are {sizes[unclear].max()} rows for {place}, so the scores cannot be paired."
            f"{hint} Remove repeated rows, or name the columns with {options}."
        )


def _by_dataset(wide: pd.DataFrame, keys: Keys, scores: Results, told: bool) -> FoldScores:
    across = list(scores.values) if "algorithm" in keys and scores.values.shape[1] > 1 else []
    # Splits and resamples need not be the folds of one run. "folds" may head the data sets.
    names = [keys["fold"]] if "fold" in keys else across
    corner = bool(across) and "fold" in keys.get("dataset", "").lower()
    named = told or corner or (bool(names) and all("fold" in name.lower() for name in names))
    groups = dict(list(wide.groupby(level="dataset", sort=False)))
    places = [group.index.to_frame(index=False) for group in groups.values()]
    folds = tuple(_folds_in_a_run(rows) if named else 0 for rows in places)
    # A data set with a single score has no use for a number of folds, so it need not show one.
    folds = tuple(k if len(rows) > 1 else max(folds) for k, rows in zip(folds, places, strict=True))
    parts = [f"{role.replace('dataset', 'data set')}s in {name!r}" for role, name in keys.items()]
    note(f"Found {', '.join([*parts, f'scores in {quoted(scores.values, 3)}'])}.")
    if "algorithm" in keys and not names:
        note("Several scores on one data set are paired by their order.")
    return FoldScores(
        values=tuple(group.to_numpy() for group in groups.values()),
        datasets=tuple(groups),
        names=tuple(wide.columns),
        folds=folds if min(folds) > 1 else None,
        runs=max(rows["run"].nunique() for rows in places),
        labelled=bool(across or keys.keys() - {"algorithm"}),
        metric=scores.metric,
        higher_is_better=scores.higher_is_better,
        _questions=scores.questions,
    )


def _folds_in_a_run(rows: pd.DataFrame) -> int:
    """The folds in one run of a data set, or 0 if its rows do not show that."""
    count = int(rows.groupby("run")["fold"].nunique().max())
    several_runs = rows["run"].nunique() > 1 or rows["repeat"].max() > 0
    return count if several_runs or count <= MOST_UNQUESTIONED_FOLDS else 0
