"""scikit-learn's ``cv_results_``: a row for each candidate, a column for each split and metric."""

import re

import pandas as pd

from ab_pymc.errors import InputError
from ab_pymc.tables.choices import find, option, quoted

_SPLIT = re.compile(r"split(\d+)_test_(.+)")
# One key and its value, in a dict as Python prints it.
_KEY = re.compile(r"'(\w+)': ")


def is_cv_results(frame: pd.DataFrame) -> bool:
    """Whether the columns are those of a scikit-learn search."""
    return any(_SPLIT.fullmatch(_as_written(name)) for name in frame.columns)


def by_split(frame: pd.DataFrame, metric: str | None) -> tuple[pd.DataFrame, str, tuple[str, ...]]:
    """One metric's test scores as splits by candidates, that metric, and notes."""
    frame = frame.rename(columns=_as_written)
    splits = [match for name in frame.columns if (match := _SPLIT.fullmatch(name))]
    metrics = list(dict.fromkeys(match[2] for match in splits))
    if metric is None and len(metrics) > 1:
        raise InputError(
            f"The search scored {quoted(metrics, 12)}. Choose one with {option('metric')}."
        )
    metric = metrics[0] if metric is None else find(metric, metrics, "metric")
    notes = [f"Read as scikit-learn's cv_results_, by test {metric}."]
    if "n_resources" in frame and "iter" in frame:
        # Each round of a halving search sees other data, so only one round's scores are paired.
        sizes = frame["iter"].value_counts()
        last = sizes[sizes > 1].index.max()
        frame = frame[frame["iter"] == last]
        notes.append(f"Of this halving search, only round {last} is compared.")
    scores = frame[[match[0] for match in splits if match[2] == metric]]
    return scores.set_axis(_candidates(frame)).T, metric, tuple(notes)


def _as_written(name: str) -> str:
    """The name as scikit-learn writes it, whatever a spreadsheet made of its case and spaces."""
    return (
        name
        if name.startswith(("split", "param")) and " " not in name
        else "_".join(name.lower().split())
    )


def _candidates(frame: pd.DataFrame) -> list[str]:
    """Names such as "C=1, gamma=scale"; a row's number tells equal ones apart."""
    if "params" in frame and frame["params"].notna().all():
        names = [_spelled(params) for params in frame["params"]]
    else:
        columns = [name for name in frame if name.startswith("param_")]
        names = [
            ", ".join(
                f"{key.removeprefix('param_')}={value}" for key, value in row.dropna().items()
            )
            for _, row in frame[columns].iterrows()
        ]
    counts = pd.Series(names).value_counts()
    return [
        name if name and counts[name] == 1 else f"{name} #{row}".strip()
        for row, name in enumerate(names)
    ]


def _spelled(params: object) -> str:
    text = _KEY.sub(r"\1=", " ".join(str(params).split()).removeprefix("{").removesuffix("}"))
    return re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text).replace("'", "")
