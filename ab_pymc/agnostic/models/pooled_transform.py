"""The change of variables that takes the funnel out of the pooled model."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class BetweenCentrings(Transform):
    """Moves in each offset as it would be standardised if the means had independent ``noise``.

    Where the prior is narrow that is the non-centred form, and where the data are sharp it is the
    centred one. It changes how the sampler moves, never the distribution of the offsets.
    """

    name = "between_centrings"
    ndim_supp = 1

    def __init__(self, means: Any, noise: Any) -> None:
        self.means, self.noise = means, noise

    def backward(self, z: Any, *inputs: Any) -> Any:
        mean, sd, shift, stretch = self._shape(inputs[-1])
        return mean + sd * (z + (stretch - 1) * (shift @ z) * shift)

    def forward(self, offset: Any, *inputs: Any) -> Any:
        mean, sd, shift, stretch = self._shape(inputs[-1])
        z = (offset - mean) / sd
        return z + (1 / stretch - 1) * (shift @ z) * shift

    def log_jac_det(self, z: Any, *inputs: Any) -> Any:
        _, sd, _, stretch = self._shape(inputs[-1])
        return pt.log(sd).sum() + pt.log(stretch)

    def _shape(self, scale: Any) -> tuple[Any, Any, Any, Any]:
        """The data leave one direction to the prior: a ``shift`` of all the offsets together."""
        precision = 1 / (scale**2 + self.noise)
        trust, centre = scale**2 * precision, precision @ self.means / precision.sum()
        sd = pt.sqrt(trust * self.noise)
        length = (trust / self.noise).sum()
        stretch = pt.sqrt(1 + length / precision.sum())
        return trust * (self.means - centre), sd, trust / sd / pt.sqrt(length), stretch
