"""What the results of all two-algorithm tests share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy import special

from ab_pymc.agnostic.exact.closed_forms import Pair
from ab_pymc.agnostic.margins import Difference
from ab_pymc.agnostic.warnings import about_the_data, convergence_warning, warn_of
from ab_pymc.algorithms.check import Given
from ab_pymc.algorithms.differences import Differences
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference.check import Check, check_draws, recomputed
from ab_pymc.inference.diagnostics import Diagnostics, diagnose, diagnostics_blocks
from ab_pymc.inference.judge import Quantity, Reference
from ab_pymc.inference.sampling import CHAINS, DRAWS, Sampling
from ab_pymc.messages import merged, on_command_line, option
from ab_pymc.old_pickles import sorted_out
from ab_pymc.render.blocks import (
    Block,
    Displayed,
    Grid,
    Paragraph,
    probability_text,
    warning_blocks,
)
from ab_pymc.wording import listed, quoted

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

    from ab_pymc.render.algorithm_figures import Answer

REGIONS = ("first", "equivalent", "second")

LEVEL = 0.95

# What a check judges: the reference, the draws that it reads, and their diagnostics.
type Evidence = tuple[Reference, Any, Diagnostics | None]

TITLES = {
    "correlated-t": "Correlated t-test",
    "sign": "Sign test",
    "signed-rank": "Signed-rank test",
    "hierarchical": "Hierarchical t-test",
    "poisson-binomial": "Poisson binomial test",
    "win-rate": "Hierarchical win-rate model",
}
_WINS = "which wins on more than half of all such data sets"
QUESTIONS = {
    "correlated-t": "where the true difference on this data set lies",
    "sign": "which outcome is the most common on such data sets",
    "signed-rank": "which outcome is the most common for the mean of two such data sets",
    "hierarchical": "which outcome is the most probable on a new data set",
    "poisson-binomial": _WINS,
    "win-rate": _WINS,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Displayed, Pair):
    """The three-way answer of a test: ``first``, ``equivalent`` and ``second``.

    Attributes
    ----------
    test
        The name of the test that gave it.
    warnings
        By name, every warning about the scores, the test and its chains.
    draws
        The effective number of draws behind the answer; infinite where a formula gave it.
    diagnostics
        The diagnostics of the MCMC run, if the answer came from one.
    """

    test: str
    warnings: Mapping[str, str] = field(default_factory=dict)
    draws: float = np.inf
    diagnostics: Diagnostics | None = None
    _given: Given | None = None  # which only the check reads
    _PLOTS: ClassVar[tuple[str, ...]] = ("posterior",)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or assumed. Each was also raised as a warning."""
        return tuple(about_the_data(self.warnings).values())

    def check(
        self,
        *,
        draws: int = DRAWS,
        chains: int = CHAINS,
        random_seed: Seed = None,
        progressbar: bool = True,
    ) -> Check:
        """Reach the printed answer again, by an independent route from the scores as given.

        That is MCMC on :meth:`model`, or simulation for the Poisson binomial test. The hierarchical
        test has no other route, so its own draws are held against their exact conditionals.
        """
        return self._check(Sampling.of(draws, chains, random_seed, progressbar))

    def _check(self, sampling: Sampling, more: Iterable[Quantity] = ()) -> Check:
        reference, draws, diagnostics = self._evidence(sampling)
        if self._given is not None:
            in_order = self.names == self._given.names
            more = [recomputed("names", "in order", in_order, 1, source="as given"), *more]
        reference = Reference([*reference.quantities, *more], reference.notes)
        return check_draws(reference, draws, diagnostics)

    def _evidence(self, sampling: Sampling) -> Evidence:
        raise NotImplementedError

    def _as_given(self, at_least: int) -> Given:
        """The user's scores. Of those, a pickle of an earlier release has only the differences."""
        if self._given is not None:
            return self._given.whole(at_least)
        gaps: Differences = vars(self)["differences"]
        sets = [np.column_stack([x, 0 * x]) for x in gaps.sets]
        return Given(self.names, sets, gaps.folds, gaps.rope, gaps.higher_is_better, 0.0)

    def plot(self, kind: str | None = None) -> Figure:
        """Draw the "posterior", the "simplex" or the "shrinkage", as far as the test has them."""
        if kind is not None and kind not in self._PLOTS:
            raise InputError(
                f"The {self.test} test has no {kind!r} plot. It has {quoted(self._PLOTS)}."
            )
        return self._plot(kind or self._PLOTS[0])

    def _plot(self, kind: str) -> Figure:
        raise NotImplementedError

    def _in_words(self, chances: Iterable[float] | None = None) -> Answer:
        """The answer as a figure shows it, or other ``chances`` of the same outcomes."""
        from ab_pymc.render.algorithm_figures import Answer

        texts, own = zip(*outcomes(self), strict=True)
        shown = [probability_text(p, self.draws) for p in (own if chances is None else chances)]
        return Answer(TITLES[self.test], self.names, texts, shown, self.rope)

    def difference(self) -> Difference:
        """The first's score less the second's: its ``mean``, and 95% ``lower`` and ``upper`` ends.

        On one data set it is the true difference there, and for the hierarchical test the centre
        of all data sets. Otherwise it is the mean over data sets, with Student's interval.
        """
        if (found := size_of(self)) is None:
            raise InputError("This test has no scores to take a difference of, or too few.")
        return found[0]

    def _size(self) -> tuple[Floats, str] | None:
        """The mean and the two ends, and what they are of."""
        sets = getattr(getattr(self, "differences", None), "sets", ())
        means = np.array([each.mean() for each in sets])
        if len(means) < 2:
            return None
        error = special.stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / np.sqrt(len(means))
        return means.mean() + error * np.array([0, -1, 1]), "On average over such data sets"

    @property
    def _overconfident(self) -> bool:
        """Whether the data are too few for this test's probabilities to be believed."""
        return False

    @property
    def _rests_on_few(self) -> bool:
        """Whether the data sets are too few for a strong word, however sound the probability."""
        return False

    def _warned(self, raised: Mapping[str, str], given: Given) -> Self:
        """Raise this test's own warnings, and keep with them those that its input ``raised``."""
        warn_of(about_the_data(self.warnings))
        if self.diagnostics is not None:
            self.diagnostics.warn()
        return self._after(raised, given)

    def _after(self, raised: Mapping[str, str], given: Given | None = None) -> Self:
        return replace(self, warnings=merged(raised, self.warnings), _given=given)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(with_named_warnings(state))

    def _blocks(self) -> list[Block]:
        return [
            Paragraph(f"{TITLES[self.test]}: {QUESTIONS[self.test]}.", "Test"),
            *setting_blocks(getattr(self, "differences", None)),
            *prior_blocks(self),
            *diagnostics_blocks(self.diagnostics)[:1],
            *warning_blocks(self.warnings),
            *answer_blocks(self),
        ]


def with_named_warnings(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a pickle. Before format 3 its warnings were notes, and had no names."""
    if "warnings" not in state:
        stored = [*state.pop("notes"), *filter(None, [state.pop("_direction_note", None)])]
        notes, named = sorted_out(stored, {})
        if notes:
            state["data"] = " ".join([state["data"], *notes])
        state["warnings"] = named | convergence_warning(state["diagnostics"])
    return state


def answer(differences: Differences, probabilities: Floats, draws: float = np.inf) -> dict:
    """The fields of a :class:`Result`, from (first, equivalent, second) and the draws behind."""
    variance = max(np.max(probabilities * (1 - probabilities)), 0)
    return {
        **dict(zip(REGIONS, map(float, probabilities), strict=True)),
        # Never below 1 / draws: an event that no draw showed is rare, not impossible.
        "mcse": float(np.sqrt(variance / draws + 1 / draws**2)),
        "names": differences.names,
        "rope": differences.rope,
        "draws": draws,
        "differences": differences,
    }


def naming_test(test: str) -> str:
    """How to ask for a test. In Python a function has its name, besides the option of compare."""
    return option("test", test) if on_command_line.get() else test.replace("-", "_") + "()"


def largest(shares: Floats) -> Floats:
    """Mark, along a last axis of three, the region with the largest share."""
    return np.eye(3)[shares.argmax(axis=-1)]


def diagnosed(trace: DataTree, quantities: dict[str, Any]) -> Diagnostics:
    """Diagnose the run behind a check, and warn of what is wrong with it."""
    diagnostics = diagnose(quantities, trace["sample_stats"]["diverging"])
    diagnostics.warn()
    return diagnostics


def outcomes(result: Result) -> list[tuple[str, float]]:
    """The three outcomes in words, each with its probability."""
    first, second = result.names
    return [
        (f"{first} is better", result.first),
        ("equivalent", result.equivalent),
        (f"{second} is better", result.second),
    ]


def setting_blocks(settings: Any) -> list[Block]:
    if settings is None:
        return []
    rope = f"Differences up to {settings.rope:g} count as equivalent." if settings.rope else "None."
    direction = "Higher is better." if settings.higher_is_better else "Lower is better."
    return [Paragraph(direction, "Direction"), Paragraph(rope, "Rope")]


def prior_blocks(result: Result) -> list[Block]:
    if not (strength := getattr(result, "prior_strength", 0)):
        return []
    text = f"An imaginary data set of weight {strength / 2:g} lies on each side of the real ones."
    return [Paragraph(text, "Prior")]


def size_of(result: Result) -> tuple[Difference, str] | None:
    """The size of the difference, and what it is of; None for a test that knows only of wins."""
    if (found := result._size()) is None:
        return None
    mean, lower, upper = map(float, found[0])
    return Difference(mean, lower, upper, LEVEL, result.names), found[1]


def _exceptions(result: Any) -> str:
    gaps = result.differences
    outside = len(gaps.sets) - int(gaps.mean_regions[:, 1].sum())
    how = "differ by more than the rope" if gaps.rope else "differ"
    return f": they {how} on {outside:,} of these {len(gaps.sets):,} data sets" if outside else ""


def answer_blocks(result: Result) -> list[Block]:
    rows = [[text, probability_text(chance, result.draws)] for text, chance in outcomes(result)]
    likeliest = int(np.argmax([chance for _, chance in outcomes(result)]))
    both, chance = listed(result.names), rows[likeliest][1]
    if outcomes(result)[likeliest][1] < LEVEL:
        text = f"These scores do not decide between {both}: no outcome reaches {LEVEL:.0%}."
    elif result._overconfident:
        text = f"These scores do not decide between {both}: they are too few for this test."
    elif likeliest == 1 and result.test != "correlated-t":
        text = (
            f"Equivalence is the most common outcome for {both} (probability {chance}). That does "
            f"not mean that it always holds{_exceptions(result)}."
        )
    elif likeliest == 1:
        text = f"{both} are very probably equivalent (probability {chance})."
    else:
        winner, loser = result.names[:: 1 - likeliest]
        how, but = ("", ", on very few data sets") if result._rests_on_few else ("very ", "")
        text = f"{winner} is {how}probably better than {loser} (probability {chance}){but}."
    if found := size_of(result):
        gap, size = " minus ".join(result.names), found[0]
        if size.upper - size.lower > 1e-9 * abs(size.mean):
            text += f" {found[1]}, {gap} is {size} with {LEVEL:.0%} probability."
        else:
            text += f" {gap} is {size.mean:+.3g} every time, which shows no spread to judge it by."
    error = f" (Monte Carlo error {result.mcse:.3f})" if result.mcse >= 0.0005 else ""
    return [Grid([f"outcome{error}", "probability"], rows), Paragraph(text, tone="strong")]
