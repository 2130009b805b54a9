"""All that we know of names. Each list is closed, and none grows to suit one more file.

A layout's header settles a column only where the figures fit it, and a measure's exact name states
the direction. The other words never settle anything: they only raise a question.
"""

import re
from collections.abc import Collection
from functools import lru_cache

_HEADERS = {
    "id": ("id", "index", "idx", "example", "item", "question", "row"),
    "model": ("model", "system", "method", "algorithm", "classifier", "predictor", "variable"),
    "metric": ("metric", "measure"),
    "dataset": ("dataset", "data set", "data", "task", "benchmark", "problem"),
    "run": ("run", "seed", "repeat", "epoch", "trial"),
    "fold": ("fold", "split"),
}
_ROLES = {header: role for role, headers in _HEADERS.items() for header in headers}
_HIGHER = (
    *("accuracy", "acc", "acc_norm", "correct", "is_correct", "pass", "passed", "pass@1"),
    *("success", "solved", "exact_match", "f1", "auc", "precision", "recall", "bleu", "chrf", "r2"),
)
_LOWER = (
    *("loss", "error", "error_rate", "mse", "rmse", "mae", "nll", "log_loss", "brier"),
    *("brier_score", "wer", "perplexity"),
)
_DIRECTIONS = dict.fromkeys(_HIGHER, True) | dict.fromkeys(_LOWER, False)
# Cells that stand for 1 and 0. Only "yes" and "no" leave open which of the two is better.
OUTCOMES = dict.fromkeys(("pass", "passed", "correct", "right", "success", "yes", "y"), 1.0)
OUTCOMES |= dict.fromkeys(("fail", "failed", "incorrect", "wrong", "failure", "no", "n"), 0.0)

# These only raise questions.
MERITS = {"score", "reward", "rating", "rouge", *filter(str.isalpha, _HIGHER)}
MEASURES = {*MERITS, *filter(str.isalpha, _LOWER)}
TRUTHS = {"truth", "true", "label", "target", "gold", "actual", "real", "observed", "answer"}
PREDICTIONS = {"pred", "prediction", "predicted", "forecast", "prob", "probability"}
COUNTS = {"count", "counts", "weight", "weights", "freq", "frequency"}
DETAILS = {"time", "seconds", "latency", "duration", "length", "tokens", "year", "difficulty"}
DETAILS |= {"group", "cluster", "rank"}
DEVIATIONS = {"sd", "std", "stdev", "se", "sem", "stderr", "var", "ci"}
TOTALS = {"total", "subtotal", "overall", "mean", "average", "avg"}
STATISTICS = {*TOTALS, *DEVIATIONS, "sum", "median", "min", "max"}


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case.

    >>> words("docID"), words("Doc id"), words("pass@1")
    (('doc', 'id'), ('doc', 'id'), ('pass', '1'))
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def role_of(name: str) -> str | None:
    """What a plain header of a layout says that its column holds.

    >>> role_of("Model name"), role_of("seg_id"), role_of("task_id"), role_of("resnet")
    ('model', 'id', 'dataset', None)
    """
    *noun, last = words(name) or ("id" if name == "#" else "",)
    if last in ("id", "qid", "uid", "uuid"):
        return _ROLES.get(" ".join(noun), "id")
    return _ROLES.get(" ".join(noun if last in ("name", "number", "no") else [*noun, last]))


def direction_of(name: str | None) -> bool | None:
    """Whether higher is better, if this is the exact name of a measure.

    >>> [direction_of(name) for name in ("Accuracy", "log loss", "1-acc", "error_free", "score")]
    [True, False, None, None, None]
    """
    return _DIRECTIONS.get("_".join((name or "").casefold().split()))


def suggests(name: str, known: Collection[str]) -> bool:
    """Whether the name starts or ends with one of these words."""
    return any(word in known for word in (*words(name)[:1], *words(name)[-1:]))


def is_like_a_measure(name: str) -> bool:
    return direction_of(name) is not None or suggests(name, MEASURES)


def stem(names: Collection[str]) -> str | None:
    """What several names such as q1, q2 and q3 have in common, if they differ only by a number."""
    matches = [re.fullmatch(r"(\D*)\d+", name) for name in names]
    stems = {match and " ".join(words(match[1])) for match in matches}
    return stems.pop() if len(stems) == 1 < len(names) else None


def is_unnamed(name: str) -> bool:
    """Whether the name is empty, or one that pandas or R makes up for an unnamed column."""
    return re.fullmatch(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|level_\d+", name) is not None
