"""Pictures of a comparison. Each function takes the result and returns a matplotlib Figure."""

from ab_pymc.plots.check import plot_check
from ab_pymc.plots.pair import plot_pair
from ab_pymc.plots.pairwise import plot_pairwise
from ab_pymc.plots.ranking import plot_prob_best, plot_risks
from ab_pymc.plots.sensitivity import plot_sensitivity
from ab_pymc.plots.standing import plot_ranks

__all__ = [
    "plot_check",
    "plot_pair",
    "plot_pairwise",
    "plot_prob_best",
    "plot_ranks",
    "plot_risks",
    "plot_sensitivity",
]
