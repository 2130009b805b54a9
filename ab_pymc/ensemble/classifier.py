"""The ensemble for labels."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from ab_pymc import arguments
from ab_pymc.agnostic.combining import class_support
from ab_pymc.arguments import Floats
from ab_pymc.classical.decisions import decide
from ab_pymc.ensemble.base import PARAMETERS, AgnosticBayes
from ab_pymc.ensemble.folds import Fitter, Predict, fit_clone
from ab_pymc.ensemble.guards import refuse_reordered
from ab_pymc.errors import InputError
from ab_pymc.tables.losses import Loss, cost_matrix, example_losses
from ab_pymc.tables.predictions import positions
from ab_pymc.wording import listed

_OF_PROBABILITIES = ("log", "brier")


@dataclass(eq=False, repr=False, kw_only=True)
class AgnosticBayesClassifier(ClassifierMixin, AgnosticBayes):
    __doc__ = f"""A vote of classifiers, each weighted by its probability of being the best.

    Parameters
    ----------
    loss
        ``"zero-one"``, ``"log"``, ``"brier"``, a function ``loss(truth, labels)`` of whole arrays,
        or a matrix ``cost[truth, prediction]`` in the order of ``classes_``. With a matrix,
        ``predict`` takes the label of least expected cost.
    voting
        ``"hard"`` weighs the members' labels, and ``"soft"`` their probabilities. ``"auto"`` is
        soft for the log and Brier losses, and hard otherwise.
    {PARAMETERS.strip()}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> ensemble = AgnosticBayesClassifier([("bayes", GaussianNB()), ("guess", DummyClassifier())])
    >>> ensemble.fit(*load_wine(return_X_y=True)).weights_.idxmax()
    'bayes'
    """

    loss: Loss = "zero-one"
    voting: str = "auto"

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of most weight, or of least expected cost."""
        return self._labels(self.predict_proba(X))

    def predict_proba(self, X: Any) -> Floats:
        """The mixture of the members' probabilities or, under hard voting, the vote's shares.

        A share of the vote is the probability that the best candidate says so. It is not a
        calibrated probability of the class: for that, use ``loss="log"`` or ``"brier"``.
        """
        support = self._mean_output(X)
        return support / support.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of :meth:`predict`, with rows paired by position as in ``fit``."""
        refuse_reordered(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _prepare(self, y: NDArray[Any], candidates: dict[str, Any]) -> NDArray[Any]:
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        # A held-out set may lack a class that the fitted members know.
        known = [getattr(each, "classes_", y) for each in candidates.values() if self._is_prefit]
        self.classes_ = unique_labels(y, *known)
        if len(self.classes_) < 2:
            raise InputError("y holds only one class. Give examples of at least two.")
        self._cost = None
        if isinstance(self.loss, str):
            arguments.choice("loss", self.loss, ("zero-one", *_OF_PROBABILITIES))
        elif not callable(self.loss):
            self._cost = cost_matrix(self.loss, pd.Index(self.classes_))
        voting = arguments.choice("voting", self.voting, ("auto", "hard", "soft"))
        if voting == "hard" and self._scores_probabilities:
            raise InputError(f"The loss {self.loss!r} needs probabilities. Use voting='soft'.")
        self._soft = voting == "soft" or self._scores_probabilities
        mute = [name for name, each in candidates.items() if not hasattr(each, "predict_proba")]
        if self._soft and mute:
            raise InputError(
                f"There is no predict_proba on {listed(mute)}. Wrap each in "
                "CalibratedClassifierCV, or use hard voting with the zero-one loss."
            )
        return y

    @property
    def _scores_probabilities(self) -> bool:
        return isinstance(self.loss, str) and self.loss in _OF_PROBABILITIES

    def _predictor(self) -> Predict:
        return partial(_probabilities if self._soft else _votes, pd.Index(self.classes_))

    def _fold_fitter(self) -> Fitter:
        return _fit_fold

    def _losses(self, name: str, outputs: Floats, y: NDArray[Any]) -> Floats:
        predicted = outputs if self._scores_probabilities else self._labels(outputs)
        return example_losses(name, predicted, y, self.loss, self.classes_)

    def _labels(self, support: Floats) -> NDArray[Any]:
        chosen = support.argmax(axis=1) if self._cost is None else decide(support, self._cost)
        return self.classes_[chosen]


def _fit_fold(estimator: Any, x: Any, y: NDArray[Any]) -> Any:
    # Many classifiers refuse a fold with one class, and any that did not would predict that class.
    return fit_clone(DummyClassifier() if (y == y[0]).all() else estimator, x, y)


def _votes(classes: pd.Index, member: Any, x: Any) -> NDArray[np.bool_]:
    return class_support("the candidate", np.ravel(member.predict(x)), classes) > 0


def _probabilities(classes: pd.Index, member: Any, x: Any) -> Floats:
    """Examples by all the classes, with 0 for those that the member was not trained on."""
    own = arguments.finite_array("its probabilities", member.predict_proba(x), ndim=2)
    probabilities = np.zeros((len(own), len(classes)))
    probabilities[:, positions("its classes", np.asarray(member.classes_), classes)] = own
    return probabilities
