"""What the names of columns and rows say about their contents."""

import re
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
REPEATS = _terms("run seed epoch repeat repetition rep replicate trial attempt iteration")
MODELS = _terms(
    "model models predictor system method algorithm classifier estimator learner llm agent variable"
)
MODEL_STEMS = MODELS | REPEATS | _terms("f m h v c p col config ckpt checkpoint step clf pred net")
TRUTHS = _terms(
    "truth ground_truth y_true ytrue y_test true true_label label labels target gold gold_label "
    "actual observed"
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
STATISTICS = TOTALS | _terms(
    "sum all median min max count n sd std stdev se sem stderr std_dev standard_deviation variance"
)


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


def is_loss(name: str) -> bool:
    """Whether the name is that of a measure on which lower is better."""
    return not _LOSS.isdisjoint(words(name)) and not _is_negated(name)


def is_merit(name: str) -> bool:
    """Whether the name is that of a measure on which higher is better."""
    if not _LOSS.isdisjoint(words(name)):
        return _is_negated(name)  # scikit-learn's neg_log_loss
    named = not _MERIT.isdisjoint(words(name)) or re.search(r"\b(f 1|r 2)\b", plain(name))
    return bool(named) and not _is_negated(name)


def is_score(name: str) -> bool:
    """Whether the name at least leans towards higher being better, as "rating" does."""
    return is_merit(name) or not (_SCORE.isdisjoint(words(name)) or is_loss(name))


def is_prediction(name: str) -> bool:
    """Whether the name is that of a model's output, rather than of its loss."""
    return plain(name) in _PREDICTIONS


def is_measure(name: str) -> bool:
    """Whether the name says what was measured, rather than which predictor."""
    general = plain(name) in {"value", "values", "result"}
    return general or is_prediction(name) or is_loss(name) or is_score(name)


def _is_negated(name: str) -> bool:
    return not {"neg", "negative"}.isdisjoint(words(name))
