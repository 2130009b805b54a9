"""Tables that only seem to have a row an example: transposed ones, and long ones."""

import re
from collections.abc import Iterable

import pandas as pd

from ab_pymc.errors import InputError, warn
from ab_pymc.tables import vocabulary
from ab_pymc.tables.choices import Choices, option, quoted
from ab_pymc.tables.columns import is_numeric, is_text, refuse_duplicates
from ab_pymc.tables.results import as_text
from ab_pymc.wording import counted


def transposed(frame: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """Turn a table with a row a predictor. Its text column, if any, names the predictors."""
    labels = [name for name in frame if _names_rows(frame, name, choices)]
    cells = frame.drop(columns=[*labels, *(name for name in choices.ignore if name in frame)])
    models = [name for name in labels if vocabulary.noun(name) in vocabulary.MODELS] or labels
    if choices.model_column in labels:
        models = [choices.model_column]
    names = [f"f{row + 1}" for row in range(len(frame))]
    if models:
        names = list(as_text(frame[models[0]]).fillna(""))
    refuse_duplicates(["example_id", *names])
    turned = pd.DataFrame(cells.to_numpy().T, columns=names).infer_objects()
    return pd.concat([pd.DataFrame({"example_id": cells.columns}), turned], axis=1)


def _names_rows(frame: pd.DataFrame, name: str, choices: Choices) -> bool:
    named = name == choices.model_column or vocabulary.noun(name) in vocabulary.MODELS
    return named or vocabulary.is_id(name) or vocabulary.is_unnamed(name) or is_text(frame[name])


def question_orientation(frame: pd.DataFrame, names: list[str], labels: list[str]) -> None:
    text = [name for name in labels if not is_numeric(frame[name])]
    models = [name for name in text if vocabulary.noun(name) in vocabulary.MODELS]
    stem = _stem(names) if len(names) > 1 else None
    wider = len(names) > len(frame)
    row_stem = _stem(as_text(frame[text[0]].head(1000)).fillna("")) if text else None
    if models:
        sign = f"column {models[0]!r} names a model in each row"
    elif wider and stem is not None and stem not in vocabulary.MODEL_STEMS and text:
        if row_stem is not None and row_stem not in vocabulary.MODEL_STEMS:
            return
        sign = f"its columns are numbered like examples ({quoted(names, 2)})"
    else:
        if len(names) > max(9, (3 if stem is None else 2) * len(frame)) and len(frame) > 1:
            warn(
                f"The table has {counted(len(names), 'predictor')} but only {len(frame):,} "
                f"examples. If each row is a predictor, give {option('layout', 'transposed')}; "
                f"{option('layout', 'wide')} says that it is not."
            )
        return
    if len(names) < 2 or all(map(vocabulary.is_measure, names)):
        raise InputError(
            "The table has one row a model, which looks like results already averaged. How sure "
            "we can be depends on each example, so give each model's result on every example."
        )
    raise InputError(
        f"The table looks transposed: {sign}. If each row is a predictor and each column an "
        f"example, give {option('layout', 'transposed')}. If not, give {option('layout', 'wide')}."
    )


def _stem(names: Iterable[str]) -> str | None:
    """What names such as q1, q2 and q3 have in common, if they differ only by a number."""
    matches = [re.fullmatch(r"(\D*)\d+", name) for name in names]
    stems = {match and vocabulary.plain(match[1]) for match in matches}
    return stems.pop() if len(stems) == 1 else None


def refuse_hidden_long(frame: pd.DataFrame, names: list[str], labels: list[str]) -> None:
    """Refuse two "predictors" of which one numbers the examples, or the models, of a long table."""
    for name in names if len(names) == 2 and labels else ():
        count = frame[name].nunique()
        named = vocabulary.noun(name) in vocabulary.MODELS
        zero_one = not named and frame[name].isin([0, 1]).all()
        if not 1 < count < len(frame) or zero_one or frame[name].hasnans:
            continue
        for label in labels:
            crossed = count * frame[label].nunique() == len(frame)
            if crossed and not frame.duplicated([name, label]).any():
                raise InputError(
                    f"Each pair of {name!r} and {label!r} has one row, as in a long table. If one "
                    f"of them names the models, give {option('model_column')}. If {name!r} is a "
                    f"predictor, give {option('layout', 'wide')}."
                )
