"""From a long table, a wide table or ``cv_results_`` to scores by data set and fold.

The guesses about columns, summaries and direction are those of :mod:`ab_pymc.tables`.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ab_pymc.algorithms.scores import FoldScores
from ab_pymc.errors import InputError
from ab_pymc.messages import option, warn
from ab_pymc.tables import columns, limits, long, vocabulary
from ab_pymc.tables.choices import Choices, among, find, spelled_alike
from ab_pymc.tables.columns import Roles, assign_roles, decoded, is_text
from ab_pymc.tables.frames import as_frame
from ab_pymc.tables.interpretation import flatten
from ab_pymc.tables.results import Results, as_numbers, as_text
from ab_pymc.tables.summaries import without_summary_rows
from ab_pymc.tables.table import MAX_MAGNITUDE
from ab_pymc.wording import quoted

# Without a column of runs, more folds than this may well be several runs numbered through.
MOST_UNQUESTIONED_FOLDS = 10
_NOUNS = {
    "dataset": {"dataset", "data set", "datasets", "data", "db", "task", "benchmark", "problem"},
    "run": {*vocabulary.REPEATS, "runs", "iter", "repeats"},
    "fold": vocabulary.FOLDS,
}
_NUMBERED_FOLD = r"(?i)(fold|split|cv|resample)[ _-]?\d+.*"
_SPLIT = re.compile(r"(?i)split[ _]?(\d+)[ _]test[ _](.+)")
_OF_A_SEARCH = re.compile(r"(?i)(split ?\d+|mean|std|rank|param)[ _].*|params|iter|n.resources")

type Keys = dict[str, str]  # the columns that name the data set, run, fold and algorithm


def as_fold_scores(table: object, choices: Choices, named: Keys | None = None) -> FoldScores:
    """Interpret a frame, a dict of columns, an array or ``cv_results_``."""
    frame = _as_frame(table)
    keys = {role: find(name, frame.columns) for role, name in (named or {}).items()}
    choices, names = replace(choices, id_column=tuple(keys.values())), list(frame)
    frame = frame.drop(columns=among(choices.ignore, names))
    if any(map(_SPLIT.fullmatch, frame)):
        frame, keys, scores = _from_search(frame, keys, choices)
    else:
        frame, notes = without_summary_rows(frame, choices)
        frame, keys, scores = _from_table(frame, keys, choices)
        scores = scores.noting(*notes)
    wide = _by_algorithm(frame, keys, scores)
    ignored = [find(name, [*wide, *names], "column or algorithm") for name in choices.ignore]
    kept = [find(name, wide.columns, "algorithm") for name in choices.predictors] or list(wide)
    wide = wide[[name for name in dict.fromkeys(kept) if name not in ignored]]
    numbers = as_numbers(wide)
    if (bad := (wide.notna() & ~(numbers.abs() <= MAX_MAGNITUDE)).to_numpy()).any():
        row, column = np.argwhere(bad)[0]
        where, cell = "data set {}, run {}, fold {}".format(*wide.index[row]), wide.iat[row, column]
        raise InputError(
            f"The score of {wide.columns[column]!r} at {where} is {str(cell)[:40]!r}, which is not "
            "a finite number. Give one plain number, or leave the cell empty."
        )
    return _by_dataset(numbers, keys, scores, "fold" in (named or {}))


def stacked(files: dict[str, pd.DataFrame], choices: Choices) -> tuple[pd.DataFrame, str]:
    """Several files as one table, in which each file names an algorithm or a data set."""
    frames = list(files.values())
    values = [assign_roles(frame, choices).values for frame in frames]
    if all(len(own) == 1 for own in values) and len({own[0] for own in values}) == len(frames):
        if any(vocabulary.is_bare_measure(own[0]) for own in values):
            raise InputError(f"The files hold {quoted(own[0] for own in values)}. Give one metric.")
        frames = [f.rename(columns={v[0]: "value"}) for f, v in zip(frames, values, strict=True)]
    rows = pd.concat(frames, keys=list(files))
    file, rows = rows.index.get_level_values(0), rows.reset_index(drop=True)
    names, model = assign_roles(rows, choices).values, long.model_column(rows, choices)
    measured = len(names) < 2 or _folds_across(names) or any(map(vocabulary.is_bare_measure, names))
    if any(map(_SPLIT.fullmatch, rows)):
        role = "dataset" if "params" in rows and rows["params"].duplicated().any() else "model"
    elif model is None:
        role = "algorithm" if measured or choices.metric is not None else "dataset"
    else:
        role = "dataset" if pd.Series(file).groupby(rows[model]).nunique().max() > 1 else ""
    nouns = _NOUNS.get(role, {role})
    if not role or any(vocabulary.noun(name) in nouns for name in rows):
        return rows, f"The rows of {quoted(files)} were put together."
    what = "data set" if role == "dataset" else role
    return rows.assign(**{role: file}), f"Each file is one {what}, named after the file."


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, str) or hasattr(table, "__fspath__"):
        raise InputError(f"To compare the scores in a file, give read_scores({str(table)!r}).")
    if (frame := as_frame(table)) is None:
        try:
            frame = pd.DataFrame(table, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The scores must be a table, like a DataFrame ({error}).") from None
        limits.check_shape(*frame.shape)
        frame.columns = [f"f{column + 1}" for column in range(frame.shape[1])]
    frame = flatten(frame)[0]
    columns.refuse_duplicates(list(frame.columns))
    if frame.empty:
        raise InputError("The table is empty. Give the algorithms' scores on each fold.")
    return frame


def _from_table(
    frame: pd.DataFrame, keys: Keys, choices: Choices
) -> tuple[pd.DataFrame, Keys, Results]:
    """The rows, the keys, and the columns of scores: one, or one an algorithm, or one a fold."""
    model, measured = long.model_column(frame, choices), None
    if model is not None:
        frame, choices, measured = long.one_metric(frame, choices)
        keys["algorithm"], choices = model, replace(choices, labels=(model,), predictors=())
    roles = assign_roles(frame, choices)
    across = _folds_across(roles.values) if model and not choices.metric else []
    keys = _keys(frame.drop(columns=among(choices.predictors, roles.values)), keys, roles, across)
    values, aside = (
        [n for n in own if n not in keys.values()] for own in (roles.values, roles.aside)
    )
    roles = replace(roles, values=values, aside=aside)
    if model is None:
        if roles.values and not choices.predictors:
            long.refuse_hidden_models(frame, roles, list(keys.values()), choices)
            _refuse_hidden_algorithms(frame, keys, roles)
        scores = columns.predictor_columns(frame, roles, choices)
    elif across and "fold" not in keys:
        scores = decoded(frame[across], choices, measured)
    else:
        value = long.value_column(frame, roles, choices)
        others = frame.drop(columns=list(keys.values()))
        long.question_rivals(others, frame[model], value, roles, choices)
        scores = decoded(frame[[value]], choices, measured or value)
    unused = _unused(frame, keys, scores)
    return frame, keys, scores.noting(*[f"Left out {quoted(unused)}."] * bool(unused))


def _unused(frame: pd.DataFrame, keys: Keys, scores: Results) -> list[str]:
    used = {*keys.values(), *scores.values}
    return [name for name in frame if name not in used and not vocabulary.is_unnamed(name)]


def _folds_across(names: list[str]) -> list[str]:
    """The columns that are a fold each, if any are."""
    found = [name for name in names if re.fullmatch(_NUMBERED_FOLD, name)]
    numbers = [name for name in names if name.isdecimal()]
    counting = [int(name) - int(numbers[0]) for name in numbers] == list(range(len(numbers)))
    found = found or (numbers if counting else [])
    return found if len(found) > 1 else []


def _keys(frame: pd.DataFrame, given: Keys, roles: Roles, across: list[str]) -> Keys:
    """The keys that were given, and those that the other columns' names and contents show."""
    keys, free = dict(given), [name for name in frame if name not in given.values()]
    free = [name for name in free if name in roles.labels or columns.numbers_rows(frame[name])]
    for role, nouns in _NOUNS.items():
        names = [name for name in free if vocabulary.noun(name) in nouns and role not in keys]
        names = [name for name in names if frame[name].nunique() > 1] or names[:1]
        if len(names) > 1:
            raise InputError(
                f"Columns {quoted(names)} could each name the {role}. Choose one with "
                f"{option(f'{role}_column')}, and leave out any other with {option('ignore')}."
            )
        if names and not (across and role == "fold"):
            keys[role] = names[0]
    labels = [name for name in roles.labels if name not in (*keys.values(), *roles.worded)]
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
        raise InputError(
            f"What do columns {quoted(varying)} name? Say so with {option('dataset_column')} or "
            f"{option('algorithm_column')}, or leave them out with {option('ignore')}."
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


def _refuse_hidden_algorithms(frame: pd.DataFrame, keys: Keys, roles: Roles) -> None:
    """Refuse a long table whose column of algorithms we could not find."""
    measures = list(filter(vocabulary.is_bare_measure, roles.values))
    text = [name for name in roles.labels if name not in keys.values() and is_text(frame[name])]
    crossed = [name for name in text if keys and long.is_crossed(frame, name, [*keys.values()])]
    if measures == roles.values or (measures and crossed):
        raise InputError(
            f"No algorithms found: {quoted(measures)} names a measure. Give the column that names "
            f"the algorithms with {option('algorithm_column', next(iter(crossed), None))}, or, if "
            f"these columns are algorithms, name them with {option('algorithms')}."
        )


def _from_search(
    frame: pd.DataFrame, keys: Keys, choices: Choices
) -> tuple[pd.DataFrame, Keys, Results]:
    """The same for scikit-learn's ``cv_results_``, which has a row for each candidate."""
    retyped = [name for name in frame if _OF_A_SEARCH.fullmatch(name) and not name[0].islower()]
    frame = frame.rename(columns={name: "_".join(name.lower().split()) for name in retyped})
    splits = [match for name in frame if (match := _SPLIT.fullmatch(name))]
    metrics = list(dict.fromkeys(match[2] for match in splits))
    if choices.metric is None and len(metrics) > 1:
        raise InputError(f"The search scored {quoted(metrics, 12)}. Give {option('metric')}.")
    metric = find(choices.metric or metrics[0], metrics, "metric")
    notes = [f"Read as scikit-learn's cv_results_, by test {metric}."]
    added = frame[[name for name in frame if not _OF_A_SEARCH.fullmatch(name)]]
    models = [name for name in added if vocabulary.noun(name) in vocabulary.MODELS]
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
        notes.append(f"Of this halving search, only round {frame['iter'].max()} is compared.")
    names = names[frame.index].reset_index(drop=True)
    frame = frame.reset_index(drop=True)
    twice = frame[list(keys.values())].assign(params=names).duplicated(keep=False)
    if twice.all() and names.any():
        warn(
            "data",
            "Every candidate has several rows, and each counts as an algorithm. If they are "
            f"searches on several data sets, name that column with {option('dataset_column')}.",
        )
    names = names.mask(twice | (names == ""), (names + " #" + as_text(frame.index.to_series())))
    values = frame[[match[0] for match in splits if match[2] == metric]]
    # scikit-learn takes the highest for the best, even of a loss that was not negated for it.
    top = as_numbers(values).max().max()
    sure = top <= 0 or vocabulary.is_merit(metric) or (top <= 1 and vocabulary.is_score(metric))
    scores = Results(values, {}, tuple(notes), metric, True if sure else None)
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
    rows = pd.DataFrame("1", frame.index, [*_NOUNS, "algorithm"])
    for role, name in keys.items():
        if frame[name].hasnans:
            row = frame[name].isna().argmax() + 1
            raise InputError(f"Row {row} has nothing in column {name!r}. Fill it in.")
        rows[role] = as_text(frame[name])
        for doubt in spelled_alike(rows[role].unique(), f"{role}s"):
            warn("data", doubt)
    groups = rows.groupby(list(rows), sort=False)
    _refuse_unclear_repeats(groups.size(), keys, _unused(frame, keys, scores))
    rows["repeat"] = groups.cumcount()  # rows that nothing else tells apart are paired in order
    index = [*_NOUNS, "repeat"]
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
        options = ", ".join(option(f"{role}_column") for role in (*_NOUNS, "algorithm"))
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
    notes = [f"Found {', '.join([*parts, f'scores in {quoted(scores.values, 3)}'])}."]
    if "algorithm" in keys and not names:
        notes.append("Several scores on one data set are paired by their order.")
    stated, metric = scores.higher_is_better, scores.metric
    searched = any(map(_SPLIT.fullmatch, across)) and not vocabulary.is_loss(metric or "")
    return FoldScores(
        values=tuple(group.to_numpy() for group in groups.values()),
        datasets=tuple(groups),
        names=tuple(wide.columns),
        folds=folds if min(folds) > 1 else None,
        runs=max(rows["run"].nunique() for rows in places),
        labelled=bool(across or keys.keys() - {"algorithm"}),
        metric=metric,
        higher_is_better=stated or searched or vocabulary.direction_of(metric or ""),
        notes=(*notes, *scores.notes),
        _guessed=stated is None,
        _stakes=scores.stakes,
    )


def _folds_in_a_run(rows: pd.DataFrame) -> int:
    """The folds in one run of a data set, or 0 if its rows do not show that."""
    count = int(rows.groupby("run")["fold"].nunique().max())
    several_runs = rows["run"].nunique() > 1 or rows["repeat"].max() > 0
    return count if several_runs or count <= MOST_UNQUESTIONED_FOLDS else 0
