"""The t model: normal rows under a Normal-Wishart prior, so that the risks are multivariate t."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ab_pymc.agnostic.models.posterior import Chains, Draws, Posterior, draw_in_blocks
from ab_pymc.agnostic.problem import Problem
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.modelling import (
    Groups,
    as_datatree,
    new_model,
    refuse_if_too_large,
    with_reasons,
)
from ab_pymc.inference.nuts import sample_nuts
from ab_pymc.inference.sampling import Sampling

if TYPE_CHECKING:
    import pymc as pm
    from xarray import Dataset, DataTree

    from ab_pymc.conjugate.normal_wishart import NormalWishart

PRIOR_EXAMPLES = 1.0  # kappa0; nu0 is the number of predictors
MOST_PREDICTORS = 5000  # the scale matrix is predictors x predictors
# A constant column gets this share of the least spread of any other, so that it stays constant
# to all intents and no other pair depends on it.
_SPREAD_FLOOR = 1e-6
_DIMS = {
    "risk": ["predictor"],
    "squares": ["axis"],
    "below": ["pair"],
    "scores": ["axis"],
    "precision": ["predictor", "other_predictor"],
    "losses": ["example", "predictor"],
}


class StudentPosterior(Posterior):
    """Everything here is a loss less ``offset``, so that a large one costs no digits."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        predictors = len(problem.names)
        if predictors > MOST_PREDICTORS:
            raise InputError(
                f"The t model takes at most {MOST_PREDICTORS:,} predictors. Use model 'dirichlet'."
            )
        values, sizes = problem.example_values()
        self.offset = float((problem.sign * values.mean(axis=0)).min())
        rows = problem.sign * values - self.offset
        # With unequal groups a risk is a ratio of sums. These rows have that ratio as their
        # mean, and its first-order variance as theirs.
        self.sample_mean = rows[0] + sizes @ (rows - rows[0]) / len(rows)
        rows -= self.sample_mean
        rows *= sizes[:, None]
        self.deviations = rows
        self.examples = problem.ess_ratio * len(rows)
        self.free_variables = predictors * (predictors + 3) // 2

    @cached_property
    def sample_covariance(self) -> Floats:
        return self.deviations.T @ self.deviations / len(self.deviations)

    @cached_property
    def prior(self) -> NormalWishart:
        from ab_pymc.conjugate.normal_wishart import NormalWishart  # it loads scipy.stats

        if bounds := self.problem.loss_bounds:
            low, high = np.array(bounds) - self.offset
            ones = np.ones_like(self.sample_mean)
            mean, spreads = (low + high) / 2 * ones, (high - low) / 2 * ones
            if (size := self.problem.prior_cell_size) != 1:  # as for any group: deviation x size
                mean, spreads = self.sample_mean + size * (mean - self.sample_mean), size * spreads
        else:
            mean, spreads = self.sample_mean, np.sqrt(np.diag(self.sample_covariance))
            scales = spreads if spreads.any() else np.diff(np.sort(self.sample_mean))
            least = scales[scales > 0].min() if scales.any() else 1.0
            spreads = np.maximum(spreads, _SPREAD_FLOOR * least)
        return NormalWishart(mean, PRIOR_EXAMPLES, len(mean), spreads**2)

    @cached_property
    def updated(self) -> NormalWishart:
        return self.prior.update_from_moments(
            self.examples, self.sample_mean, self.sample_covariance
        )

    def draw(self, sampling: Sampling) -> Draws:
        after, order = self.updated, self.problem.column_order
        # Triangular in the problem's column order, so that moving a column changes no answer.
        root = np.linalg.cholesky(after.scatter[np.ix_(order, order)])[np.argsort(order)]
        root /= np.sqrt(after.kappa)

        def block(rng: np.random.Generator, rows: slice) -> Draws:
            count = rows.stop - rows.start
            normal = rng.standard_normal((count, len(root))) @ root.T
            return self._draws(after.mu + normal / np.sqrt(rng.chisquare(after._df, (count, 1))))

        return draw_in_blocks(block, sampling, predictors=len(root), width=len(root))

    def model(self) -> pm.Model:
        """The prior by Bartlett's decomposition, in the coordinates of :attr:`_axes`.

        A Wishart matrix is ``root @ root.T``, where the triangular root has chi-squared squares on
        its diagonal and normal entries below. Given it, ``root.T @ mu`` has independent normal
        entries. NUTS finds all these nearly independent in the posterior too.
        """
        names, (forward, back) = self.problem.names, self._axes
        pairs = range(len(names) * (len(names) - 1) // 2)
        coords = {"predictor": names, "other_predictor": names, "axis": range(len(names))}
        with new_model({**coords, "pair": pairs}) as model:
            import pymc as pm
            import pytensor.tensor as pt

            degrees = pm.Data("prior_degrees", self.prior.nu - np.arange(len(names)), dims="axis")
            guess = pm.Data("prior_mean", forward @ (self.prior.mu - self.sample_mean), dims="axis")
            kappa, n = (
                pm.Data("prior_examples", self.prior.kappa),
                pm.Data("examples_data", self.examples),
            )
            rows = self.deviations @ forward.T
            covariance = pm.Data("covariance_data", rows.T @ rows / len(rows))

            squares = pm.ChiSquared("squares", degrees, dims="axis")
            below = pm.Normal("below", 0, 1, dims="pair")
            root = pt.diag(pt.sqrt(squares))[pt.tril_indices(degrees.shape[0], -1)].set(below)
            scores = pm.Normal("scores", guess @ root, 1 / pt.sqrt(kappa), dims="axis")
            # The normal log likelihood, from the rows' covariance and their mean, which is 0 here.
            # An observed variable could not count a row as a fraction.
            misfit = (root * (covariance @ root)).sum() + (scores**2).sum()
            pm.Potential("losses", n * (pt.log(squares).sum() - misfit) / 2)

            step = pt.linalg.solve_triangular(root.T, scores, lower=False)
            mu = pm.Data("mean_data", self.sample_mean) + pm.Data("axes_data", back) @ step
            pm.Deterministic("mu", mu, dims="predictor")
            pm.Deterministic("risk", self._as_given(mu), dims="predictor")
            half = forward.T @ root
            pm.Deterministic("precision", half @ half.T, dims=_DIMS["precision"])
        return model

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        """The matrix that takes a row, less the mean row, to the model's coordinates; and back.

        It divides by the prior's spreads, which makes the prior's scatter the identity, and then
        rotates, which leaves it so. Any rotation is right. This one uncorrelates the posterior.
        """
        spreads, gap = np.sqrt(np.diag(self.prior.scatter)), self.prior.mu - self.sample_mean
        scatter = self.examples * self.sample_covariance + np.outer(gap, gap)
        rotation = np.linalg.eigh(scatter / np.outer(spreads, spreads)).eigenvectors
        return rotation.T / spreads, spreads[:, None] * rotation

    def sample(self, sampling: Sampling) -> tuple[Draws, Chains]:
        free, statistics = self._sample(sampling, ["mu"])
        return self._draws(free["mu"]), Chains(statistics)

    def to_arviz(self, sampling: Sampling, method: str) -> DataTree:
        rows, names = self.sample_mean + self.deviations, self.problem.names
        size = max(rows.size, len(names) ** 2)
        refuse_if_too_large(sampling.total, size, "values", "Ask for fewer draws.")
        sampled: Groups = {}
        if method == "mcmc":
            free, statistics = self._sample(sampling, ["mu", "precision"])
            sampled["sample_stats"] = {str(name): x.to_numpy() for name, x in statistics.items()}
        else:
            mu = self.draw(sampling).risk - self.offset
            free = {"mu": mu, "precision": self._precision_given(mu, sampling.rng("precision"))}
        whole = self.problem.ess_ratio == 1
        groups = self.prior._criticism(free, {"x": rows}, sampling, with_data=whole)
        for name, variables in groups.items():
            if "x" in variables:
                x = variables.pop("x")
                variables["losses"] = x if name == "log_likelihood" else self._as_given(x)
            elif name in ("prior", "posterior"):
                groups[name] = self._variables(**variables)
        tree = as_datatree(groups | sampled, _DIMS, {"predictor": names, "other_predictor": names})
        return with_reasons(tree, [] if whole else [self._why_no_data()])

    def _sample(self, sampling: Sampling, keep: list[str]) -> tuple[dict[str, Floats], Dataset]:
        """NUTS, with the chains end to end."""
        trace = sample_nuts(self.model(), sampling, keep, target_accept=0.95)
        free = {str(name): x.to_numpy() for name, x in trace["posterior"].data_vars.items()}
        free = {name: x.reshape(sampling.total, *x.shape[2:]) for name, x in free.items()}
        return free, trace["sample_stats"].to_dataset()

    def _variables(self, mu: Floats, precision: Floats) -> dict[str, Floats]:
        """The risks and the precision, then the same as the model's free variables."""
        forward, back = self._axes
        root = np.linalg.cholesky(back.T @ precision @ back)
        return {
            "risk": self._as_given(mu),
            "precision": precision,
            "squares": root.diagonal(axis1=-2, axis2=-1) ** 2,
            "below": root[..., *np.tril_indices(len(back), -1)],
            "scores": np.einsum("...i,...ij->...j", (mu - self.sample_mean) @ forward.T, root),
        }

    def _precision_given(self, mu: Floats, rng: np.random.Generator) -> Floats:
        """Wishart, with one more degree of freedom, and mu's distance added to the scatter."""
        from scipy import stats

        after = self.updated
        gaps = mu - after.mu
        scatter = after.scatter + after.kappa * gaps[:, :, None] * gaps[:, None, :]
        root = np.linalg.inv(np.linalg.cholesky(scatter)).mT
        standard = stats.wishart(after.nu + 1, np.eye(len(after.mu))).rvs(len(mu), rng)
        return root @ standard @ root.mT

    def _as_given(self, values: Floats) -> Floats:
        """Back in the units of the table."""
        return self.problem.sign * (self.offset + values)

    def _draws(self, mu: Floats) -> Draws:
        return Draws(self.offset + mu, mu - mu.min(axis=1, keepdims=True))
