"""From any DataFrame, wide, long or transposed, to results by example and predictor."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.messages import ask, note, option
from ab_pymc.tables import long, recurring, runs
from ab_pymc.tables.choices import Choices, among, strata_among
from ab_pymc.tables.columns import (
    SAMPLE,
    Roles,
    assign_roles,
    is_crossed,
    is_numeric,
    is_patterned,
    is_text,
    is_worded,
    refuse_duplicates,
)
from ab_pymc.tables.labels import as_text
from ab_pymc.tables.names import (
    MEASURES,
    is_like_a_measure,
    is_unnamed,
    role_of,
    stem,
    suggests,
    words,
)
from ab_pymc.tables.predictors import predictors_of
from ab_pymc.tables.results import Results, as_ids, outcomes
from ab_pymc.tables.totals import without_totals
from ab_pymc.wording import counted, quoted


def interpret(frame: pd.DataFrame, choices: Choices) -> Results:
    """The results in a frame whose column names are text."""
    refuse_duplicates(list(frame.columns))
    if any(name.startswith("split0_test_") for name in frame):
        raise InputError(
            "These are scikit-learn's cv_results_: scores of folds, not losses on examples. "
            "`ab-pymc algorithms` (ab_pymc.algorithms) compares them."
        )
    if choices.layout == "transposed":
        frame = _transposed(frame, choices)
    refuse_empty(frame)
    frame = without_totals(frame, choices)
    if (model := long.model_column(frame, choices)) is not None:
        return long.from_long(frame, model, choices)
    roles = assign_roles(frame, choices)
    if choices.layout is None and not choices.predictors:
        if (model := hidden_model_column(frame, roles, choices)) is not None:
            return long.from_long(frame, model, choices)
        if _may_be_transposed(frame, roles):
            return interpret(frame, replace(choices, layout="transposed"))
    return _from_wide(frame, roles, choices)


def flatten(frame: pd.DataFrame, *, has_runs: bool = False) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """A frame with text for column names, and the names of the columns made from its index."""
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame]
    flat = frame.set_axis(names, axis=1).reset_index(drop=True)
    for name in flat.columns[[isinstance(kind, pd.CategoricalDtype) for kind in flat.dtypes]]:
        refuse_duplicates(names)
        flat[name] = flat[name].astype(object)
    flat = flat.infer_objects()
    for at, kind in enumerate(flat.dtypes):
        if kind == np.dtype(object):
            flat.isetitem(at, _plain(flat.iloc[:, at]))
    levels = {}
    is_numbered = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    for level, name in () if is_numbered else enumerate(frame.index.names):
        labels = _plain(pd.Series(frame.index.get_level_values(level).to_numpy()))
        # Row numbers left over from pd.concat only serve to pair runs that are out of step.
        is_left_over = name is None and is_numeric(labels) and not labels.is_unique
        if is_left_over and (not has_runs or ((labels == 0) | (labels.diff() == 1)).all()):
            continue
        name = f"level_{level}" if name is None else str(name)
        if name not in names:
            levels[name] = labels
    flat = pd.concat([pd.DataFrame(levels), flat], axis=1) if levels else flat
    # The name of the columns' axis is pandas' place for what they measure.
    is_measure = isinstance(frame.columns.name, str) and suggests(frame.columns.name, MEASURES)
    return flat.rename_axis(columns=frame.columns.name if is_measure else None), tuple(levels)


def refuse_empty(frame: pd.DataFrame) -> None:
    """A frame needs a row and a column."""
    if frame.empty:
        raise InputError("The table is empty. Give each model's result on each example or fold.")


def refuse_too_few(results: Results) -> None:
    """A comparison needs two predictors."""
    names = list(results.values.columns)
    if len(names) == 1:
        ask(
            f"There is only one predictor, {quoted(names)}. Give at least two to compare. If a "
            f"column names the models, give {option('model_column')}."
        )
    elif not names:
        ask(
            "No column holds numbers, so there is no predictor. If the columns are predictions, "
            f"name the true values with {option('truth')}."
        )
    if len(names) < 2:
        raise InputError("There are too few predictors.")  # the question says more, and shows notes


def id_columns(frame: pd.DataFrame, roles: Roles) -> list[str]:
    """In a table with a row an example, the columns that name them. They may repeat."""
    if roles.ids:
        return roles.ids
    groups = [name for fact, name in roles.facts.items() if fact == "group"]
    labels = [name for name in (*roles.labels, *groups) if role_of(name) != "run"]
    labels = [name for name in labels if frame[name].nunique() > 1]
    if run := long.run_key(roles):  # rows that are numbered straight through name no example
        labels = [name for name in labels if not _numbers_rows(frame[name])]
    # Ids may start again in each task. A saved index is only the rows' numbers, and comes last.
    named = sorted((name for name in labels if role_of(name) == "id"), key="index".__eq__)
    scopes = [name for name in labels if role_of(name) in ("dataset", "fold")]
    scopes += strata_among(roles.facts) + [n for fact, n in roles.facts.items() if fact == "part"]
    options = [[name] for name in named] + [[*scopes, name] for name in named[:1] if scopes]
    others = sorted((n for n in labels if n not in groups), key=is_unnamed)
    options += [] if named else [*([name] for name in others), scopes]
    for ids in filter(None, options):
        ids = list(dict.fromkeys(ids))
        if not frame[[*ids, *run]].dropna(subset=ids).duplicated().any():
            return ids
    return named[:1]


def _numbers_rows(column: pd.Series) -> bool:
    is_index = is_unnamed(str(column.name)) or column.name == "index"
    return is_index and column.is_unique and column.is_monotonic_increasing


def hidden_model_column(frame: pd.DataFrame, roles: Roles, choices: Choices) -> str | None:
    """Ask about a table whose rows are laid out as a long one's, under headers unknown to us."""
    labels = [name for name in (*roles.ids, *roles.labels) if not frame[name].is_unique]
    # With just two columns of numbers, one may number the models or the examples.
    numbers = [
        n for n in roles.values if len(roles.values) == 2 and not frame[n].isin([0, 1]).all()
    ]
    numbers = [name for name in numbers if labels and is_crossed(frame, name, labels)]
    keys = [*labels, *numbers, *long.run_key(roles)]
    is_likely = len(roles.values) < 2 or numbers or any(map(is_like_a_measure, roles.values))
    found = [
        name
        for name in keys
        if name not in (*roles.ids, *long.run_key(roles))
        and not is_unnamed(name)
        and words(name) != ("id",)
        if role_of(name) in (None, "model")
        or (is_likely and role_of(name) in ("id", "run") and is_text(frame[name]))
        if any(
            is_crossed(frame, name, others)
            for others in ([k for k in keys if k != name], *([k] for k in keys if k != name))
            if others != long.run_key(roles)  # as the ids of any wide table of runs are
        )
    ]
    if len(roles.values) == 1 and not found:
        found = [name for name in labels if role_of(name) is None and is_text(frame[name])]
    if not found:
        return None
    found.sort(key=lambda name: (name in numbers, frame[name].nunique()))
    wide = choices.comparing(roles.values)
    if found[0] not in numbers and not choices.of_algorithms:
        wide = {"id_column": [name for name in labels if role_of(name) != "run"]}
    elif found[0] not in numbers and "dataset" not in map(role_of, labels):
        wide = {"dataset_column": found[0]}
    others = [("no, each column of numbers is compared", wide)] * (len(roles.values) > 1)
    text = "Does a column name the models? The rows are laid out as if each were one result."
    long.ask_model_column(text, frame, found, choices, *others)
    return found[0] if is_likely else None


def _from_wide(frame: pd.DataFrame, roles: Roles, choices: Choices) -> Results:
    """Read a table with a row an example and a column a predictor."""
    results, ids = predictors_of(frame, roles, choices), id_columns(frame, roles)
    ids = ids or [n for n in choices.labels if n in roles.labels and _is_index_of_ids(frame[n])][:1]
    if ids and not (len(ids) == 1 and is_unnamed(ids[0]) and ids[0] in choices.labels):
        note(f"Examples are named by {quoted(ids)}.")
    _ask_about_labels(frame, roles, ids, choices)
    design = [name for name in roles.labels if role_of(name) in ("run", "fold", "dataset")]
    is_design = design and not frame.duplicated(design).any()
    long.ask_about_folds(ids or (design if is_design else []), choices, frame)
    index = as_ids(frame[ids]) if ids else pd.RangeIndex(len(frame))
    if "run" in roles.facts and not ids:
        index = runs.by_position(frame[roles.facts["run"]])
    elif not ("run" in roles.facts or index.dropna().is_unique):
        roles = _with_repeats(frame, roles, ids, choices)
    facts = recurring.with_question(frame, ids, roles).facts
    long.note_unused(frame, {*results.values, *ids, *facts.values()})
    known = {fact: frame[name].set_axis(index) for fact, name in facts.items()}
    results = replace(results, values=results.values.set_axis(index), facts=known)
    if "run" not in facts and index.dropna().is_unique:
        return results
    is_averaged = choices.runs is not None or choices.repeats == "mean"
    if is_averaged or choices.groups is None:
        long.refuse_unlabelled(index.to_series(), str(index.name))
    if not is_averaged and choices.groups is None:
        results = replace(results, facts=known | {"group": index.to_series()})
        if "run" not in facts:
            runs.note_groups(index)
    return runs.of_rows(results, choices) if is_averaged or "run" in facts else results


def _is_index_of_ids(labels: pd.Series) -> bool:
    return role_of(str(labels.name)) is None and recurring.are_like_ids(labels)


def _with_repeats(frame: pd.DataFrame, roles: Roles, ids: list[str], choices: Choices) -> Roles:
    """The roles, with the column that labels the repeats of an id, which may be training runs."""
    others = roles.labels
    if choices.repeats == "refuse":
        others = [name for name in others if role_of(name) == "run" and choices.groups is None]
    run = runs.run_column(frame, ids, others)
    return roles if run is None else replace(roles, facts=roles.facts | {"run": run})


def _ask_about_labels(frame: pd.DataFrame, roles: Roles, ids: list[str], choices: Choices) -> None:
    """Text that plays no part may be a rival's results, or the ids of examples that recur."""
    texts = [name for name in roles.labels if name not in ids and is_text(frame[name])]
    for name in texts if choices.truth is None and not choices.predictors else ():
        if (sign := _sign_of_a_rival(frame, name, roles.values)) is not None:
            ask(
                f"Is {name!r} a predictor? {sign} If it is, write each of its results as the "
                "others' are written.",
                ("no", {"ignore": [name]}),
            )
    if all(map(is_unnamed, ids)) and not {"group", "count", "run"} & roles.facts.keys():
        for name in (name for name in texts[:1] if recurring.are_like_ids(frame[name])):
            ask(
                f"Are rows with the same {name!r} one example, tried several times? Its "
                f"{frame[name].nunique():,} labels recur in {len(frame):,} rows, and no column "
                "holds ids.",
                ("yes, so they form a group", {"groups": name}),
                ("no, every row is independent", {"ignore": [name]}),
            )


def _sign_of_a_rival(frame: pd.DataFrame, name: str, results: list[str]) -> str | None:
    """Why a column of text may hold outcomes, in words that we do not know."""
    column, cells = frame[name].head(SAMPLE), frame.head(SAMPLE)
    are_words = any(is_worded(cells[other]) for other in results)
    if are_words and outcomes(column).notna().mean() > 0.1:
        return "It holds outcomes such as pass and fail among other words."
    if not (results and 2 <= column.nunique() <= min(3, len(column) / 2)) or role_of(name):
        return None
    changes = (column != column.shift()).sum() - 1
    if changes < column.nunique() or is_patterned(column):  # laid out by design
        return None
    # Labels stand before the results, or after numbers. A rival stands with the others.
    first, last, place = map(frame.columns.get_loc, (results[0], results[-1], name))
    is_named_alike = set(words(name)).intersection(*map(words, results))
    is_among = is_named_alike or (first < place and (are_words or place < last))
    if is_among and (are_words or cells[results].isin([0, 1, np.nan]).all(axis=None)):
        return f"It stands with the results, and holds only {quoted(column.dropna().unique())}."
    return None


def _may_be_transposed(frame: pd.DataFrame, roles: Roles) -> bool:
    """Ask about a table that may have a row a predictor."""
    names = roles.values
    text = [name for name in roles.labels if is_text(frame[name])]
    models = [name for name in text if role_of(name) == "model"]
    is_broad = len(names) > max(9, 3 * len(frame))
    if models and (len(names) < 2 or any(suggests(name, MEASURES) for name in names)):
        raise InputError(
            "The table has one row a model, which looks like results already averaged. How sure "
            "we can be depends on each example, so give each model's result on every example."
        )
    if models:
        sign = f"Column {models[0]!r} names a model in each row."
    elif len(names) <= len(frame) or len(frame) < 2 or roles.ids:
        return False
    elif stem(names) is not None and (
        stem(list(as_text(frame[text[0]]).fillna(""))) is None if text else is_broad
    ):
        sign = f"The columns are numbered as examples are ({quoted(names, 2)})."
    elif is_broad and text and role_of(text[0]) != "id":
        sign = f"There are {counted(len(names), 'column')} of results, and {len(frame):,} rows."
    else:
        return False
    ask(
        f"Is each row a predictor? {sign}",
        ("a row is a predictor, and a column an example", {"layout": "transposed"}),
        ("a row is an example", {"layout": "wide"}),
    )
    return True


def _transposed(frame: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """Turn a table with a row a predictor. Its text column, if any, names the predictors."""
    labels = among([choices.model_column or ""], frame)
    labels += [name for name in frame if role_of(name) == "model"]
    found = assign_roles(frame, Choices(ignore=choices.ignore, labels=choices.labels)).labels
    labels += sorted(found, key=lambda name: is_numeric(frame[name]))
    cells = frame.drop(columns=[*labels, *among(choices.ignore, frame)])
    names = [f"f{row + 1}" for row in range(len(frame))]
    if labels:
        names = list(as_text(frame[labels[0]]).fillna(""))
    refuse_duplicates(["id", *names])
    turned = pd.DataFrame(cells.to_numpy().T, columns=names).infer_objects()
    return pd.concat([pd.DataFrame({"id": cells.columns}), turned], axis=1)


def _plain(column: pd.Series) -> pd.Series:
    """The column with its lists, dicts and bytes as text, so that its cells can be counted."""
    kind = pd.api.types.infer_dtype(column)
    if kind == "bytes":
        return as_text(column)
    if "mixed" not in kind:
        return column
    return column.map(lambda cell: cell if isinstance(cell, Hashable) else str(cell))
