"""Classical learning: Pr(f | data) over a finite set of predictors, from a prior and noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.classical.decisions import distributions
from ab_pymc.classical.noise import Answers, Noise
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_draws, recomputed
from ab_pymc.inference.diagnostics import diagnose
from ab_pymc.inference.judge import Mean, Probability, Quantity, Reference
from ab_pymc.inference.modelling import PYMC_LOCK, new_model
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.tables.labels import framed, matching, same_rows
from ab_pymc.wording import counted, listed

if TYPE_CHECKING:
    import pymc as pm

_MOST_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class PredictorPosterior(Displayed):
    """How probable each predictor is to be the one that made the data. :func:`learn` returns it.

    Attributes
    ----------
    names
        The predictors' names.
    noise
        The noise model.
    log_evidence
        The log of the sum over f of Pr(f) Pr(y | f). Under ``LossBased`` it lacks a constant.
    """

    names: tuple[str, ...]
    noise: Noise
    log_evidence: float
    _prior: Floats
    _weights: Floats
    _answers: Answers
    _y: Answers
    _given_prior: Any = ...  # which only the check reads. Older pickles lack it

    @property
    def prior(self) -> pd.Series:
        """Pr(f), by predictor."""
        return pd.Series(self._prior, self.names, name="prior", copy=True)

    @property
    def probabilities(self) -> pd.Series:
        """Pr(f | data), by predictor."""
        return pd.Series(self._weights, self.names, name="posterior", copy=True)

    @property
    def most_probable(self) -> str:
        """The name of the maximum a posteriori predictor (the first, in a tie)."""
        return self.names[self._weights.argmax()]

    @property
    def noise_means(self) -> dict[str, float]:
        """The posterior mean of what the noise model leaves unknown, such as the flip ``rate``."""
        given_each = self.noise._unknown_means(self._answers, self._y)
        return {name: float(self._weights @ means) for name, means in given_each.items()}

    def predictive(self, predictions: Any, *, marginalise: bool = True) -> Any:
        """Pr(y | x, data) for new examples, given each predictor's answers on them.

        Every predictor has a say, or with ``marginalise=False`` only the most probable one.

        Returns
        -------
        DataFrame or list
            Under ``LabelFlips``, examples by classes. Under ``GaussianNoise``, a SciPy ``Mixture``
            for each example. Under ``LossBased``, which gives y no distribution, the probability
            of each answer f(x).
        """
        return self.noise._predictive(*self._question(predictions, marginalise))

    def predict(self, predictions: Any, *, marginalise: bool = True) -> Answers:
        """The answer of least expected loss for new examples, given as for :meth:`predictive`.

        That is the most probable label, the mean, or the best under a ``LossBased`` model's loss.
        """
        return self.noise._predict(*self._question(predictions, marginalise))

    def model(self) -> pm.Model:
        """The PyMC model: a categorical prior on ``predictor``, and the noise as likelihood."""
        return self._model(self._prior)

    def _model(self, prior: Floats) -> pm.Model:
        import pymc as pm

        with new_model({"example": range(len(self._y)), "candidate": self.names}) as model:
            predictor = pm.Categorical("predictor", prior)
            self.noise._declare(predictor, self._answers, self._y)
        return model

    def check(
        self,
        *,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Check:
        """Sample :meth:`model` by MCMC and compare the draws with each printed number."""
        sampling = Sampling.of(draws, chains, random_seed, progressbar)
        from ab_pymc.inference.samplers import sample_gibbs

        # Any possible predictor would do as a start: the first Gibbs step forgets it.
        prior, shown = self._prior_as_given(), self.probabilities
        model, start = self._model(prior), int((self._weights * prior).argmax())
        trace = sample_gibbs(model, "predictor", start, sampling)
        drawn = {f"predictor {name}": trace["predictor"] == i for i, name in enumerate(self.names)}
        found: list[Quantity] = [
            Probability("Pr(f | data)", name, itemgetter(key), shown[name])
            for name, key in zip(self.names, drawn, strict=True)
        ]
        gap = np.abs(self.prior[list(self.names)] - prior).max()
        found.append(recomputed("Pr(f)", "largest error", gap, 0, 1e-6, "as given"))
        # Bayes' rule at one predictor gives the evidence.
        evidence = _log_joint(model, start) - np.log(self._weights[start])
        tolerance = 1e-3 + 1e-9 * abs(evidence)
        found.append(
            recomputed("evidence", "its log", self.log_evidence, evidence, tolerance, "Bayes' rule")
        )
        for name, exact in self.noise_means.items():
            drawn[name] = trace[name]
            found.append(Mean("mean", name, itemgetter(name), exact))
        diagnostics = diagnose(drawn, False)
        diagnostics.warn()
        return check_draws(Reference(found), drawn, diagnostics)

    def _prior_as_given(self) -> Floats:
        if (given := self._given_prior) is ...:
            return self._prior
        if isinstance(given, Mapping | pd.Series):
            by_name = {str(name): chance for name, chance in given.items()}
            given = [by_name[name] for name in self.names]
        weights = np.ones(len(self.names)) if given is None else np.array(given, dtype=float)
        return weights / weights.sum()

    def _question(
        self, predictions: Any, marginalise: bool
    ) -> tuple[Answers, Floats, Answers, Answers]:
        cells, names, _ = _table(predictions)
        order = _order("predictions", names, cells.shape[1], self.names)
        weights = self._weights
        if not arguments.flag("marginalise", marginalise):
            weights = (np.arange(len(weights)) == weights.argmax()).astype(float)
        return self.noise._read("predictions", cells[:, order]), weights, self._answers, self._y

    def _blocks(self) -> list[Block]:
        """The most probable predictors, and the assumptions behind their probabilities."""
        ranked = self.probabilities.sort_values(ascending=False, kind="stable")
        prior = self.prior
        rows = [[str(f), f"{prior[f]:.3g}", f"{p:.3g}"] for f, p in ranked.head(_MOST_ROWS).items()]
        blocks: list[Block] = [Grid(["predictor", "Pr(f)", "Pr(f | data)"], rows)]
        if len(ranked) > _MOST_ROWS:
            rest = ranked.iloc[_MOST_ROWS:]
            text = f"Not shown: {counted(len(rest), 'predictor')}, with {rest.sum():.3g} in all."
            blocks.append(Paragraph(text, tone="quiet"))
        means = [f"The {name} has posterior mean {x:.3g}." for name, x in self.noise_means.items()]
        return [
            *blocks,
            Paragraph(" ".join([f"{self.noise}.", *means]), "Noise"),
            Paragraph(f"{self.log_evidence:.3f} (log).", "Evidence"),
        ]


def _log_joint(model: pm.Model, predictor: int) -> float:
    """The log of Pr(f, y) by the model's own density, with an unknown rate integrated out."""
    with PYMC_LOCK:
        logp = model.compile_logp(mode="FAST_COMPILE")
    if "rate" not in model.named_vars:
        return float(logp({"predictor": predictor}))
    name, (low, high) = model.rvs_to_values[model["rate"]].name, (-40.0, 40.0)
    for _ in range(3):  # each grid of the rate's logit closes in on where the last one had mass
        grid = np.linspace(low, high, 81)
        logs = np.array([logp({"predictor": predictor, name: x}) for x in grid])
        step, kept = grid[1] - grid[0], grid[logs > logs.max() - 15]
        low, high = kept[0] - step, kept[-1] + step
    return float(special.logsumexp(logs) + np.log(step))


def learn(predictions: Any, y: ArrayLike, noise: Noise, *, prior: Any = None) -> PredictorPosterior:
    """Pr(f | data), proportional to Pr(f) times the product of Pr(y | x, f) over the examples.

    Parameters
    ----------
    predictions
        Each predictor's answer on each example: an array of examples by predictors, a DataFrame,
        or a dict of columns.
    y
        The truth of each example. pandas rows are matched by label, and others by position.
    noise
        ``LabelFlips``, ``GaussianNoise`` or ``LossBased``.
    prior
        Each predictor's probability, in order or by name. It is uniform by default.

    Returns
    -------
    PredictorPosterior
        Each predictor's posterior probability, and the predictions that follow from those.

    Examples
    --------
    >>> from ab_pymc.classical import LabelFlips
    >>> predictions = {"f1": [0, 0, 1, 0, 1, 0], "f2": [0, 1, 0, 0, 1, 1]}
    >>> learn(predictions, [0] * 6, LabelFlips(rate=0.25)).probabilities.round(2).to_dict()
    {'f1': 0.75, 'f2': 0.25}
    """
    if not isinstance(noise, Noise):
        raise InputError(
            f"noise must be LabelFlips(...), GaussianNoise(...) or LossBased(...), not {noise!r}."
        )
    cells, given_names, y = _table(predictions, y)
    names = given_names or tuple(f"f{column + 1}" for column in range(cells.shape[1]))
    truths = _present("y", np.array(y, dtype=object))
    if truths.shape != (len(cells),):
        raise InputError(
            f"y must hold one truth for each of {counted(len(cells), 'row')} of predictions, "
            f"but its shape is {truths.shape}."
        )
    noise = noise._settled(cells, truths)
    answers, truths = noise._read("predictions", cells), noise._read("y", truths)
    weights = _prior(prior, names)
    with np.errstate(divide="ignore", over="ignore"):
        joint = np.log(weights) + noise._log_likelihoods(answers, truths)
    if not np.isfinite(joint.max()):
        raise InputError(
            f"Under {noise} the data are impossible for every predictor that the prior allows. "
            "Allow for more noise."
        )
    evidence = float(special.logsumexp(joint))
    return PredictorPosterior(
        names, noise, evidence, weights, special.softmax(joint), answers, truths, copy(prior)
    )


def _table(predictions: Any, y: Any = None) -> tuple[Answers, tuple[str, ...] | None, Any]:
    """Examples by predictors, the predictors' names if they have any, and y in the rows' order."""
    names = None
    if isinstance(predictions, Mapping):
        names = tuple(map(str, predictions))
        given = {f"predictions[{name!r}]": column for name, column in predictions.items()}
        *columns, y = same_rows(given | {"y": y})
        cells = np.array([np.array(x, dtype=object) for x in columns], object).T
    else:
        _, y = same_rows({"predictions": predictions, "y": y})
        if isinstance(predictions := framed(predictions), pd.DataFrame):
            names = tuple(map(str, predictions.columns))
        cells = np.array(predictions, dtype=object)
    if cells.ndim != 2 or not cells.shape[1]:
        raise InputError(
            "predictions must be a table of examples by predictors, with columns of equal length, "
            f"but its shape is {cells.shape}."
        )
    if names and len(set(names)) < len(names):
        raise InputError("predictions repeats a predictor's name. Give each its own.")
    return _present("predictions", cells), names, y


def _present(name: str, cells: Answers) -> Answers:
    missing = np.argwhere(np.atleast_1d(pd.isna(cells)))
    if len(missing):
        raise InputError(
            f"{name}{missing[0].tolist()} is missing. Fill it in or remove the example."
        )
    return cells


def _order(name: str, labels: Sequence[str] | None, count: int, names: Sequence[str]) -> list[int]:
    """Where each predictor is, among ``count`` values that may have labels."""
    order = matching(pd.Index(labels), pd.Index(names)) if labels else np.arange(count)
    if order is None or count != len(names):
        raise InputError(
            f"{name} must cover exactly the predictors {listed(names)}, "
            f"but has {listed(labels) if labels else count}."
        )
    return order.tolist()


def _prior(prior: Any, names: Sequence[str]) -> Floats:
    if prior is None:
        return np.full(len(names), 1 / len(names))
    labels = None
    if isinstance(prior, Mapping | pd.Series):
        labels, prior = [str(label) for label, _ in prior.items()], [p for _, p in prior.items()]
    weights = distributions("prior", prior, 1)
    return weights[_order("prior", labels, len(weights), names)]
