"""What names suggest. A name is only a hint: the figures or the user have to confirm it."""

import re
from collections.abc import Collection
from functools import lru_cache


def _terms(text: str) -> frozenset[str]:
    return frozenset(term.replace("_", " ") for term in text.split())


_LOSS = _terms(
    "loss losses error errors err mse rmse mae mape nll brier logloss perplexity ppl wer cer ter "
    "cost penalty regret wrong incorrect risk crps bpb bits deviance"
)
_MERIT = _terms(
    "acc accuracy accuracies correct correctness pass passed success solved resolved reward auc "
    "auroc precision recall bleu rouge chrf match em win elpd ndcg mrr dice iou mcc likelihood "
    "loglik loglikelihood"
)
_SCORE = _terms("score scores rating grade points quality")
_QUALIFIERS = _SCORE | _terms(
    "test val valid validation dev eval train cv mean avg rate pct percent is n num at k top norm "
    "macro micro weighted balanced exact roc log squared value result"
)
_REVERSING = _terms("no not non without zero minus inverse inv negative neg in of")
_PREDICTIONS = _terms(
    "prediction predictions pred preds predicted y_pred ypred y_hat yhat predicted_label "
    "pred_label forecast"
)
_ID_ENDINGS = _terms("id ids uid uuid guid qid identifier")
_NUMBERINGS = _terms("idx index key no nr num number name hash")

EXAMPLES = _terms(
    "example ex item sample row question q instance doc document case problem seg segment sentence "
    "observation obs record image img file filename query prompt patient participant user test"
)
SCOPES = _terms("dataset data_set db benchmark task subject subset category topic split fold")
REPEATS = _terms(
    "run seed epoch repeat repetition rep replicate trial attempt iteration random_state"
)
FOLDS = _terms("fold folds cv_fold kfold k_fold split resample cv")
MODELS = _terms(
    "model models predictor system method algorithm algorithms algo alg classifier clf estimator "
    "learner llm agent variable"
)
MODEL_STEMS = MODELS | REPEATS | _terms("f m h v c p col config ckpt checkpoint step pred net")
TRUTHS = _terms(
    "truth ground_truth y_true ytrue y_test true true_label label labels target gold gold_label "
    "actual observed answer"
)
WEIGHTS = _terms("weight weights sample_weight count counts frequency freq")
DETAILS = _terms(
    "group groups cluster difficulty length tokens n_tokens num_tokens latency duration time "
    "timestamp date year note notes comment comments remarks"
)
TOTALS = _terms(
    "mean means average averages avg total totals grand_total subtotal overall accuracy moyenne "
    "mittelwert durchschnitt summe gesamt promedio totale totaal"
)
DEVIATIONS = _terms("sd std stdev stddev se sem stderr std_dev standard_deviation var variance ci")
STATISTICS = TOTALS | DEVIATIONS | _terms("sum all median min max count n rank")
# Cells that stand for 1 and 0. Only "yes" and "no" leave open which of the two is better.
OUTCOMES = dict.fromkeys(_terms("pass passed correct right success yes y"), 1.0)
OUTCOMES |= dict.fromkeys(_terms("fail failed incorrect wrong failure no n"), 0.0)


@lru_cache(maxsize=2**16)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case.

    >>> words("docID"), words("Doc id"), words("pass@1")
    (('doc', 'id'), ('doc', 'id'), ('pass', '1'))
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def plain(name: str) -> str:
    """A name without its case and punctuation."""
    return " ".join(words(name))


def noun(name: str) -> str:
    """What a column of labels names: "model" for "model", "model_id" and "Model name"."""
    parts = words(name)
    numbered = len(parts) > 1 and (parts[-1] in _ID_ENDINGS or parts[-1] in _NUMBERINGS)
    return " ".join(parts[:-1] if numbered else parts)


def stem(names: Collection[str]) -> str | None:
    """What several names such as q1, q2 and q3 have in common, if they differ only by a number."""
    matches = [re.fullmatch(r"(\D*)\d+", name) for name in names]
    stems = {match and plain(match[1]) for match in matches}
    return stems.pop() if len(stems) == 1 < len(names) else None


def is_unnamed(name: str) -> bool:
    """Whether the name is empty, or one that pandas or R makes up for an unnamed column."""
    return re.fullmatch(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|level_\d+", name) is not None


def is_id(name: str) -> bool:
    """Whether the name can only be that of an id, as "id" and "question_no" are."""
    parts = words(name)
    if len(parts) < 2:
        return name == "#" or plain(name) in _ID_ENDINGS | _NUMBERINGS
    return noun(name) != plain(name) and noun(name) in EXAMPLES | SCOPES | REPEATS | MODELS


def may_be_id(name: str) -> bool:
    """Whether the name suits an id, though a predictor might bear it too, as with "sample"."""
    last = words(name)[-1:]
    return is_id(name) or plain(name) in EXAMPLES or not _ID_ENDINGS.isdisjoint(last)


def is_key(name: str) -> bool:
    """Whether the name is that of a part of an experiment, such as a task, a fold or a seed."""
    return noun(name) in SCOPES or noun(name) in REPEATS


def is_detail(name: str) -> bool:
    """Whether the name is that of a fact about a result, such as its time or its weight."""
    return plain(name) in DETAILS | WEIGHTS or words(name)[-1:] in [("time",), ("seconds",)]


def measures_in(name: str) -> frozenset[str]:
    """The words of a name that say what was measured."""
    return frozenset(words(name)) & (_LOSS | _MERIT | _SCORE)


def is_loss(name: str) -> bool:
    """Whether the name leans towards lower being better."""
    return _leaning(name) is False


def is_merit(name: str) -> bool:
    """Whether the name leans towards higher being better."""
    return _leaning(name) is True


def is_score(name: str) -> bool:
    """Whether the name is that of a merit, or of something like a "rating", which may be one."""
    return is_merit(name) or not (_SCORE.isdisjoint(words(name)) or is_loss(name))


def direction_of(name: str) -> bool | None:
    """Whether higher is better, or None if the name could go either way.

    A merit's name must hold no unknown word. A loss's name must end in the loss.

    >>> [direction_of(name) for name in ("test_acc", "hinge_loss", "neg_log_loss", "pass@1")]
    [True, False, True, True]
    >>> {direction_of(name) for name in ("ERR@20", "error_free", "accuracy_drop", "1-acc", "score")}
    {None}
    """
    parts, _ = _core(name)
    if not parts or _leaning(name) is None or re.match(r"1\s*[-/]|.*ERR(?![A-Z])", name):
        return None
    if all(part in _MERIT or part.isdigit() for part in parts):
        return _leaning(name)
    clear = parts[-1] in _LOSS and (_MERIT | _REVERSING).isdisjoint(parts)
    clear = clear and not any(part.endswith("ed") for part in parts)  # "fixed errors" are a merit
    return _leaning(name) if clear else None


def is_prediction(name: str) -> bool:
    """Whether the name is that of a model's output, rather than of its loss."""
    return plain(name) in _PREDICTIONS


def is_measure(name: str) -> bool:
    """Whether the name says what was measured."""
    general = plain(name) in {"value", "values", "result"}
    return general or is_prediction(name) or is_loss(name) or is_score(name)


def is_bare_measure(name: str) -> bool:
    """True of "test accuracy", but not of "svm accuracy", which names a predictor too."""
    known = all(word in _QUALIFIERS or is_measure(word) for word in words(name))
    return known and is_measure(name)


def _core(name: str) -> tuple[list[str], bool]:
    """The words that bear on the direction, and whether "neg" precedes them, as in scikit-learn."""
    text = re.sub(r"\b(f 1|r 2)\b", "accuracy", plain(name))
    parts = [part for part in text.split() if part not in _QUALIFIERS]
    negated = parts[:1] in (["neg"], ["negative"])
    return parts[negated:], negated


def _leaning(name: str) -> bool | None:
    parts, negated = _core(name)
    if not _LOSS.isdisjoint(parts):
        return negated
    return None if _MERIT.isdisjoint(parts) else not negated
