"""The ensemble for numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.ensemble.base import PARAMETERS, AgnosticBayes
from ab_pymc.ensemble.folds import Predict
from ab_pymc.ensemble.guards import refuse_reordered
from ab_pymc.tables.losses import Loss, example_losses


@dataclass(eq=False, repr=False, kw_only=True)
class AgnosticBayesRegressor(RegressorMixin, AgnosticBayes):
    __doc__ = f"""The mean of regressors, each weighted by its probability of being the best.

    Parameters
    ----------
    loss
        ``"squared"``, ``"absolute"``, or a function ``loss(truth, predictions)`` of whole arrays.
    {PARAMETERS.strip()}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> ensemble = AgnosticBayesRegressor(Ridge(), param_grid={{"alpha": [0.1, 100]}})
    >>> ensemble.fit(*load_diabetes(return_X_y=True)).weights_.idxmax()
    'Ridge(alpha=0.1)'
    """

    loss: Loss = "squared"

    def predict(self, X: Any) -> Floats:
        """The weighted mean of the members' predictions."""
        return self._mean_output(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R squared of :meth:`predict`, with rows paired by position as in ``fit``."""
        refuse_reordered(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def _prepare(self, y: NDArray[Any], candidates: dict[str, Any]) -> NDArray[Any]:
        if not callable(self.loss):
            arguments.choice("loss", self.loss, ("squared", "absolute"))
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")

    def _predictor(self) -> Predict:
        return _numbers

    def _losses(self, name: str, outputs: Floats, y: NDArray[Any]) -> Floats:
        return example_losses(name, outputs, y, self.loss, None)


def _numbers(member: Any, x: Any) -> Floats:
    return arguments.finite_array("its predictions", np.ravel(member.predict(x)))
