"""Noise models: Pr(y | x, f), the probability of the truth y when predictor f answers f(x).

Throughout, ``answers`` holds each predictor's f(x) as examples by predictors, and ``weights``
holds each predictor's probability.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.classical.decisions import decide
from ab_pymc.errors import InputError
from ab_pymc.wording import listed

type Answers = NDArray[Any]

_LOSSES: dict[str, Callable[[Answers, Answers], ArrayLike]] = {
    "zero-one": lambda truth, answer: truth != answer,
    "squared": lambda truth, answer: (truth - answer) ** 2,
    "absolute": lambda truth, answer: abs(truth - answer),
}


class Noise(ABC):
    """What learning needs of a noise model."""

    def _settled(self, answers: Answers, y: Answers) -> Self:
        """The same model, with whatever it leaves to the data filled in."""
        return self

    @abstractmethod
    def _read(self, name: str, values: Answers) -> Answers:
        """Answers or truths, in the form that the other methods take."""

    @abstractmethod
    def _log_likelihoods(self, answers: Answers, y: Answers) -> Floats:
        """The log of Pr(all of y | f), for each predictor."""

    @abstractmethod
    def _declare(self, predictor: Any, answers: Answers, y: Answers) -> None:
        """Add the likelihood to the open PyMC model."""

    @abstractmethod
    def _predictive(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Any:
        """The distribution of the truth at each row of ``new``."""

    @abstractmethod
    def _predict(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Answers:
        """The best single answer at each row of ``new``."""

    def _unknown_means(self, answers: Answers, y: Answers) -> dict[str, Floats]:
        """The posterior mean of each unknown of the noise, given each predictor."""
        return {}


@dataclass(frozen=True)
class GaussianNoise(Noise):
    """The truth is f(x) plus normal noise.

    Parameters
    ----------
    sd
        The standard deviation of the noise.
    """

    sd: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "sd", arguments.number("sd", self.sd, above=0))

    def _read(self, name: str, values: Answers) -> Answers:
        return arguments.finite_array(name, values)

    def _log_likelihoods(self, answers: Answers, y: Answers) -> Floats:
        return stats.norm.logpdf(y[:, None], answers, self.sd).sum(axis=0)

    def _declare(self, predictor: Any, answers: Answers, y: Answers) -> None:
        import pymc as pm

        answer = pm.Data("predictions", answers, dims=("example", "candidate"))[:, predictor]
        pm.Normal("y", answer, np.float64(self.sd), observed=y, dims="example")

    def _predictive(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Any:
        possible = weights > 0
        normals = ([stats.Normal(mu=mu, sigma=self.sd) for mu in row] for row in new[:, possible])
        return [stats.Mixture(parts, weights=weights[possible]) for parts in normals]

    def _predict(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Answers:
        return decide(new, "squared", weights=weights)


@dataclass(frozen=True)
class LossBased(Noise):
    """Pr(y | x, f) is proportional to ``exp(-beta * loss(y, f(x)))``, which gives softmin weights.

    Parameters
    ----------
    beta
        How much a unit of loss counts against a predictor. Zero leaves the prior as it is.
    loss
        ``"zero-one"``, ``"squared"``, ``"absolute"``, or a function of two arrays of equal shape:
        the truths and the answers.
    """

    beta: float
    loss: str | Callable[[Answers, Answers], ArrayLike] = "zero-one"

    def __post_init__(self) -> None:
        object.__setattr__(self, "beta", arguments.number("beta", self.beta, at_least=0))
        if not callable(self.loss):
            arguments.choice("loss", self.loss, _LOSSES)

    @property
    def _numeric(self) -> bool:
        return self.loss in ("squared", "absolute")

    def _settled(self, answers: Answers, y: Answers) -> Self:
        if self.loss == "zero-one":
            require_shared_kind(answers, y)
        return self

    def _read(self, name: str, values: Answers) -> Answers:
        if self._numeric:
            return arguments.finite_array(name, values)
        return pd.Series(values.ravel()).infer_objects().to_numpy().reshape(values.shape)

    def _losses(self, truths: Answers, answers: Answers) -> Floats:
        loss = self.loss if callable(self.loss) else _LOSSES[self.loss]
        truths, answers = np.broadcast_arrays(truths, answers)
        losses = arguments.finite_array("loss", loss(truths, answers))
        if losses.shape != answers.shape:
            raise InputError("loss must return a value for each truth and answer, not their total.")
        return losses

    def _log_likelihoods(self, answers: Answers, y: Answers) -> Floats:
        return -self.beta * self._losses(y[:, None], answers).sum(axis=0)

    def _declare(self, predictor: Any, answers: Answers, y: Answers) -> None:
        import pymc as pm

        # A predictor at a time, so that the model does not rest on the closed form's own table.
        loss = self.loss if callable(self.loss) else _LOSSES[self.loss]
        table = np.column_stack([loss(y[:, None], column[:, None]) for column in answers.T]).astype(
            float
        )
        losses = pm.Data("losses", table, dims=("example", "candidate"))
        pm.Potential("y", -np.float64(self.beta) * losses[:, predictor], dims="example")

    def _predictive(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Any:
        # Unnormalised, this model gives y no distribution, but it does give f(x) one.
        options = pd.Index(distinct(new.ravel()))
        codes = options.get_indexer(new.ravel()).reshape(new.shape)
        return pd.DataFrame(tally_votes(codes, weights, len(options)), columns=options)

    def _predict(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Answers:
        if self._numeric:
            return decide(new, str(self.loss), weights=weights)
        best = [decide(weights, self._losses(row[:, None], row)) for row in new]
        return new[np.arange(len(new)), best]


def distinct(labels: Answers) -> list[Any]:
    """Each label once, sorted if they have an order."""
    found = [x.item() if isinstance(x, np.generic) else x for x in pd.unique(labels)]
    try:
        return sorted(found)
    except TypeError:
        return found


def require_shared_kind(answers: Answers, y: Answers) -> None:
    """Refuse labels that could differ only by their type."""
    if len({isinstance(label, str) for label in (*pd.unique(answers.ravel()), *pd.unique(y))}) > 1:
        raise InputError(
            "predictions and y mix text with numbers, so that '1' would not match 1. "
            "Give all labels the same type."
        )


def tally_votes(codes: Answers, weights: Floats, count: int) -> Floats:
    """For each row, the total weight of the predictors that give each of ``count`` answers."""
    votes = np.zeros((len(codes), count))
    np.add.at(votes, (np.arange(len(codes))[:, None], codes), weights)
    return votes


@dataclass(frozen=True)
class LabelFlips(Noise):
    """The truth is f(x), except that at some ``rate`` it flips to any other class.

    Parameters
    ----------
    rate
        The probability of a flip. If None it is unknown, and uniform up to the rate at which
        labels mean nothing: 1/2 for two classes, (K - 1) / K for K.
    classes
        Every possible label; by default, those in the data.
    """

    rate: float | None = None
    classes: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.rate is not None:
            object.__setattr__(
                self, "rate", arguments.number("rate", self.rate, at_least=0, below=1)
            )
        if self.classes is not None:
            classes = tuple(self.classes) if np.iterable(self.classes) else ()
            if not len(classes) == len(set(classes)) > 1:
                raise InputError(
                    f"classes must list two or more distinct labels, not {self.classes!r}. "
                    "Name them all, as in LabelFlips(classes=[0, 1])."
                )
            object.__setattr__(self, "classes", classes)

    @property
    def _count(self) -> int:
        return len(self.classes or ())

    @property
    def _chance(self) -> float:
        return 1 - 1 / self._count

    def _settled(self, answers: Answers, y: Answers) -> Self:
        if self.classes is not None:
            return self
        require_shared_kind(answers, y)
        classes = distinct(np.concatenate([answers.ravel(), y]))
        if any(isinstance(label, float) and not label.is_integer() for label in classes):
            raise InputError(
                "LabelFlips needs class labels, but these data hold fractions. Turn scores into "
                "labels, name the classes, or use GaussianNoise or LossBased."
            )
        return replace(self, classes=classes)

    def _read(self, name: str, values: Answers) -> Answers:
        codes = {label: code for code, label in enumerate(self.classes or ())}
        try:
            return np.array([codes[label] for label in values.flat], int).reshape(values.shape)
        except KeyError as error:
            raise InputError(
                f"{name} holds {error}, but the classes are {listed([*map(repr, codes)])}. "
                "Name every label in LabelFlips(classes=...)."
            ) from None

    def _log_likelihoods(self, answers: Answers, y: Answers) -> Floats:
        wrong, right = _tally(answers, y)
        which_class = -wrong * np.log(self._count - 1)
        if self.rate is not None:
            return which_class + special.xlogy(wrong, self.rate) + right * np.log1p(-self.rate)
        return (
            which_class
            + _log_partial_beta(wrong + 1, right + 1, self._chance)
            - np.log(self._chance)
        )

    def _unknown_means(self, answers: Answers, y: Answers) -> dict[str, Floats]:
        if self.rate is not None:
            return {}
        wrong, right = _tally(answers, y)
        above, below = (_log_partial_beta(wrong + k, right + 1, self._chance) for k in (2, 1))
        return {"rate": np.exp(above - below)}

    def _declare(self, predictor: Any, answers: Answers, y: Answers) -> None:
        import pymc as pm

        rate = pm.Uniform("rate", 0, self._chance) if self.rate is None else np.float64(self.rate)
        answer = pm.Data("predictions", answers, dims=("example", "candidate"))[:, predictor]
        same = pm.math.eq(answer[:, None], np.arange(self._count))
        p = pm.math.where(same, 1 - rate, rate / (self._count - 1))
        pm.Categorical("y", p, observed=y, dims="example")

    def _predictive(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Any:
        # The probability is linear in the rate, so an unknown one enters by its mean given f.
        rate = self._unknown_means(answers, y).get("rate", np.array(self.rate))
        stray = weights * rate / (self._count - 1)
        votes = tally_votes(new, weights * (1 - rate) - stray, self._count)
        return pd.DataFrame(np.maximum(votes + stray.sum(), 0), columns=list(self.classes or ()))

    def _predict(self, new: Answers, weights: Floats, answers: Answers, y: Answers) -> Answers:
        beliefs = self._predictive(new, weights, answers, y)
        return beliefs.columns.to_numpy()[decide(beliefs, 1 - np.eye(self._count))]


def _tally(answers: Answers, y: Answers) -> tuple[Floats, Floats]:
    wrong = (answers != y[:, None]).sum(axis=0)
    return wrong, len(y) - wrong


def _log_partial_beta(a: Floats, b: Floats, end: float) -> Floats:
    """The log of the integral of r^(a - 1) (1 - r)^(b - 1) from 0 to ``end``."""
    share = special.betainc(a, b, end)
    logs = special.betaln(a, b) + np.log(np.maximum(share, 1e-200))
    # The share underflows for a predictor far worse than chance. Its series converges fast there.
    for i in np.flatnonzero(share < 1e-200):
        first_ratio = (a[i] + b[i]) * end / (a[i] + 1)
        k = np.arange(np.ceil(50 / (1 - first_ratio)))
        series = 1 + np.cumprod((a[i] + b[i] + k) * end / (a[i] + 1 + k)).sum()
        logs[i] = a[i] * np.log(end) + b[i] * np.log1p(-end) + np.log(series / a[i])
    return logs
