"""Tables made to order, on which a fault of optimised code moves Pr(best) by tenths.

In most, a few contenders share their losses on all but a few deciding rows, and the other columns
are hopeless. A deciding row that is skipped or misread then changes the contest, and so does any
shared row that is not treated alike in every column. A few hundred draws can show either.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import DRAWS, Question

ZERO_ONE = (0, 1)
# Each contest, with what sets it apart from a pair that a few neighbouring rows decide.
CONTESTS = {
    "pair": "",
    "edges": "single rows and columns at the edges of blocks decide",
    "twins": "two contenders are identical",
    "open": "every predictor contends",
    "drift": "the leader looks the worst on the first rows",
    "long shots": "predictors that look hopeless can win",
    "outsider": "the predictor with the worst mean can win",
}
PLANTED = ("pair", "edges", "twins")
# What may be asked just before the table, with the same seed. The last two need an option.
EARLIER = (
    "the leaders swapped",
    "each column shuffled",
    "a larger table",
    "a smaller table",
    "another value of {}",
    "{} given",
)
# Each setting of the options, with the errors of a pair between whom it makes a large difference.
type Setting = tuple[tuple[str, Any], ...]
SETTINGS: dict[Setting, tuple[int, int]] = {
    (("ess_ratio", 0.125),): (8, 18),
    (("prior_strength", 0),): (0, 1),
    (("prior_strength", 100),): (4, 14),
    (("prior_strength", 400),): (20, 50),
    (("ess_ratio", 0.5), ("prior_strength", 32)): (4, 14),
    (("bounds", "wide"),): (2, 8),
    (("groups", "scattered"),): (0, 0),
    (("ess_ratio", 0.5), ("groups", "scattered")): (0, 0),
}
_UPSET = 1e-5  # the most chance that any hopeless column wins
_LONG_SHOTS = 0.06  # about the chance that any of them wins


@dataclass(frozen=True)
class Recipe:
    """All that decides a generated table.

    Attributes
    ----------
    values, place
        The least and the greatest value in the odd rows, and where those are. They include the
        deciding rows, and any other row holds zeros and ones. Whole ends mean whole numbers.
    density
        The share of the cells that hold a loss, besides those that are planted.
    earlier
        One of ``EARLIER``, or nothing.
    """

    target: str
    rows: int
    predictors: int
    contest: str = "pair"
    values: tuple[float, float] = ZERO_ONE
    place: str = "all"
    density: float = 0.0
    setting: Setting = ()
    earlier: str = ""
    seed: int = 0

    @property
    def name(self) -> str:
        low, high = (f"{x:.10g}" if isinstance(x, int) else f"{x:.6g}" for x in self.values)
        parts = [f"{self.rows:,} x {self.predictors} {self.contest}"]
        if not self.earlier:  # in which these never vary
            parts += [f"{low} to {high}"] * (self.values != ZERO_ONE)
            parts += [self.place] * (self.place != "all") + [f"{100 * self.density:g}%"]
        options = [f"{option}={value}" for option, value in self.setting]
        if self.earlier == EARLIER[-1]:
            return f"{parts[0]}, after {options[0]}"
        return ", ".join(
            parts + options + [f"after {self.earlier.replace(' of {}', '')}"] * bool(self.earlier)
        )

    @property
    def step(self) -> float:
        return self.values[1] - self.values[0]

    @property
    def has_prior(self) -> bool:
        return self.target in ("dirichlet", "pairwise")

    @property
    def needs_bounds(self) -> bool:
        return self.has_prior and self.values != ZERO_ONE

    @property
    def deciding_rows(self) -> int:
        return sum(self._counts) if self.contest == "pair" else 2

    @property
    def earlier_size(self) -> tuple[int, int]:
        more = {"a larger table": 1, "a smaller table": -1}.get(self.earlier, 0)
        return self.rows + more * (self.rows // 3), self.predictors + more

    @property
    def _counts(self) -> tuple[int, int]:
        return SETTINGS.get(self.setting, (0, 2) if self.has_prior else (1, 3))

    def question(self) -> Question:
        """With so few draws that a dense matrix of draws by rows stays under 300 MB."""
        rng, options = np.random.default_rng(self.seed), dict(self.setting)
        if "groups" in options:
            sizes = np.resize((4, 4) if self.target == "t" else (1, 7), self.rows)
            options["groups"] = rng.permutation(np.arange(self.rows).repeat(sizes)[: self.rows])
        if "bounds" in options or self.needs_bounds:
            ends = [*self.values, *ZERO_ONE * (self.place != "all")]
            margin = float(np.ptp(ends)) * ("bounds" in options)
            options["bounds"] = min(ends) - 3 * margin, max(ends) + 4 * margin
        core = None
        if self.contest in PLANTED:
            losses, core = self._planted(rng, options)
        else:
            unplanted = {"long shots": self._long_shots, "outsider": self._outsider}
            losses = unplanted.get(self.contest, self._open)(rng)
        if self.target == "t":  # its prior for a constant column is a convention of ours
            constant = np.ptp(losses, axis=0) == 0
            losses[0, constant] = np.where(losses[0, constant] == self.values[1], *self.values)
        group = "groups" if "groups" in options else "options by size" if options else "generated"
        question = Question(self.name, group, self.target, losses, options, core=core, recipe=self)
        draws, calls = self._draws_and_calls(question.work)
        question = replace(question, effort=draws / DRAWS, screen=calls)
        return self._after_another_call(question, rng) if self.earlier else question

    def _draws_and_calls(self, work: float) -> tuple[int, int]:
        """Of a first look. The draws are prime, so that any last chunk of them is ragged."""
        is_bare = self.contest == "pair" and not (self.density or self.needs_bounds or self.setting)
        if self.has_prior and is_bare and self.rows < 200:  # where its noise can be measured
            return 2003, 6
        is_faint = "groups" in dict(self.setting) or (
            self.has_prior and self.contest == "long shots"
        )
        size = work * (self.predictors + 10) / (20 if is_faint else 1)
        is_stark = self.contest in PLANTED and (self.setting or self.earlier or not self.has_prior)
        calls = 1 if is_stark and not is_faint and self.rows * (self.predictors + 10) > 1e5 else 2
        return 1009 if size < 4000 else 503 if size < 20_000 else 251 if calls > 1 else 211, calls

    def _order(self, rng: np.random.Generator) -> Any:
        """The rows, from the first to be odd to the last."""
        rows = np.arange(self.rows)
        orders = {"first": rows, "middle": np.roll(rows, -5 * self.rows // 8), "last": rows[::-1]}
        return rng.permutation(rows) if self.place == "all" else orders[self.place]

    def _valued(self, units: Floats) -> Floats:
        """From 0 to 1 becomes from the least value to the greatest, and sums stay exact."""
        grain = 1 if isinstance(self.step, int) else self.step / 2**20
        return self.values[0] + np.ceil(units * (self.step / grain)) * grain

    def _planted(self, rng: np.random.Generator, options: dict[str, Any]) -> tuple[Floats, Any]:
        """The table; and its core, if there are the rows to make the other columns hopeless."""
        errors, order, edges = self._errors(rng, options)
        deciding = np.unique(np.concatenate(list(errors.values())))
        needed = self._rows_to_be_hopeless(options)
        losing = order[~np.isin(order, deciding)][:needed]
        shared = (rng.random(self.rows) < self.density) * (1 - rng.random(self.rows))
        own = rng.random((self.rows, self.predictors), np.float32) < min(self.density, 0.5)
        units = np.maximum(shared[:, None], own)
        shared[deciding] = shared[losing] = 0
        units[deciding] = units[losing] = 1
        for rank, (column, rows) in enumerate(errors.items()):
            units[:, column] = shared
            # Unequal sizes, which code that takes every loss for a 1 would miss.
            units[rows, column] = 0.5 if rank and self.contest == "pair" and not options else 1
        odd = np.full(self.rows, self.place == "all")
        odd[np.setdiff1d(deciding, edges)] = True
        if self.step > 2 or self.has_prior:  # beside such values a loss of 1 would decide nothing
            odd[deciding] = odd[losing] = True
        losses = np.ceil(units)
        losses[odd] = self._valued(units[odd])
        if self.target == "t" or (len(losing) < needed and len(errors) < self.predictors):
            return losses, None
        core = np.full((self.rows, len(errors)), losses.min())
        core[deciding] = losses[np.ix_(deciding, list(errors))]
        return losses, (tuple(errors), core)

    def _errors(self, rng: np.random.Generator, options: dict[str, Any]) -> tuple[Any, Any, Any]:
        """The rows on which each contender errs; the order of the rest; and the rows at edges."""
        last, word = self.predictors - 1, 1 << ((self.predictors - 1).bit_length() - 1)
        if self.contest == "pair":  # neighbours, or at the same place in two words
            pair = [last, last - (word if self.seed % 3 else 1)][:: 1 if self.seed % 2 else -1]
            order = self._order(rng)
            first, second = self._counts
            rows = [order[:first], order[first : first + second]]
            return dict(zip(pair, _by_group(options) or rows, strict=True)), order, []
        columns = rng.permutation(list({0, word // 3, word - 1, word, last})).tolist()
        block = 100_000 if self.rows > 100_000 else 1 << ((self.rows - 1).bit_length() - 1)
        edges = np.array(list(dict.fromkeys([self.rows - 1, 0, block, block - 1])))
        errors = {column: edges[at :: len(columns)] for at, column in enumerate(columns)}
        order = self._order(rng)
        order, own = order[~np.isin(order, edges)], errors[columns[-1]]
        # One more than any other has, or a fault that made them all tie would change nothing.
        errors[columns[-1]] = np.append(own, order[: len(errors[columns[0]]) + 1 - len(own)])
        if self.contest == "twins":
            errors[columns[1]] = errors[columns[0]]
        return errors, order, edges

    def _rows_to_be_hopeless(self, options: dict[str, Any]) -> int:
        """By Chernoff's bound on the chance that the prior makes up for so many errors."""
        strength = max(options.get("prior_strength", 0), 4) * self.has_prior
        span = np.ptp(options["bounds"]) / self.step if "bounds" in options else 1
        t = np.linspace(0.1, 0.95, 18)
        logs = np.log(self.predictors / _UPSET) - strength / 4 * np.log1p(-(t**2))
        return int((logs / np.log1p(t / span)).min() / options.get("ess_ratio", 1)) + 1

    def _open(self, rng: np.random.Generator) -> Floats:
        """Independent columns of one distribution, which chance alone sets apart."""
        shape = self.rows, self.predictors
        odd = self._order(rng)[: None if self.place == "all" else max(self.rows // 16, 4)]
        losses = (rng.random(shape) < min(self.density, 0.9)).astype(float)
        if self.values != ZERO_ONE:
            values = self._valued(rng.random(losses[odd].shape) * 1.25 - 0.25).clip(*self.values)
            losses[odd] = np.where(losses[odd], values, np.clip(0, *self.values))
        if self.contest == "drift":
            return losses[np.argsort(-losses[:, losses.sum(axis=0).argmin()], kind="stable")]
        return losses

    def _long_shots(self, rng: np.random.Generator) -> Floats:
        """Each rival of the leader is many standard errors behind, but together they often win."""
        shape = self.rows, self.predictors
        odds = np.log(min(shape) / _LONG_SHOTS)
        if self.has_prior:  # which alone can favour them
            losses = rng.permuted(np.indices(shape)[0] < odds / np.log(2) - 1, axis=0) * 1.0
            losses[:, 0] = 0
        else:  # each has one row in its favour, whose weight has a long tail
            behind = odds * {"bootstrap": 0.65, "t": 0.55}.get(self.target, 1) / self.rows
            losses = np.full(shape, 1 + np.ceil(behind * 2**14) / 2**14)
            losses[:, 0] = 1
            losses[np.resize(rng.permutation(self.rows), shape[1]), range(shape[1])] = 0
            losses[:, 0] = np.maximum(losses[:, 0], 0.875)
        return np.roll(losses, self.seed, axis=1)

    def _outsider(self, rng: np.random.Generator) -> Floats:
        """Near copies of the leader, and behind them all one that errs elsewhere and often wins."""
        units, third = np.zeros((self.rows, self.predictors)), self.rows // 3
        gap = int(third**0.5 * 0.7) + 1
        units[:third, 1:] = units[third : 2 * third + gap, 0] = 1
        units[-gap:, 2:] = rng.random((gap, self.predictors - 2)) < 0.5
        units[-1, 2:] = 0
        return self._valued(np.roll(rng.permutation(units), self.seed, axis=1))

    def _after_another_call(self, question: Question, rng: np.random.Generator) -> Question:
        """The earlier call is so like this one that a cache or a buffer may take it for this."""
        losses, options = question.losses, dict(question.options)
        swapped, shuffled, larger, smaller, changed, _ = EARLIER
        if self.earlier == swapped:
            leaders = np.argsort(losses.sum(axis=0))[:2]
            losses = losses.copy()
            losses[:, leaders] = losses[:, leaders[::-1]]
        elif self.earlier == shuffled:
            losses = rng.permuted(losses, axis=0)
        elif self.earlier in (larger, smaller):
            losses = rng.random(self.earlier_size).round()
        elif self.earlier == changed:
            others: dict[str, Any] = {
                "ess_ratio": 0.9,
                "prior_strength": 6,
                "bounds": (-0.125, 1.0),
            }
            others["groups"] = np.sort(options.get("groups", []))
            options |= {option: others[option] for option, _ in self.setting}
        else:
            question = replace(question, options={})
        before = Question(self.earlier, "later calls", self.target, losses, options)
        return replace(question, group=before.group, before=before)


def _by_group(options: dict[str, Any]) -> list[Any]:
    """A pair's errors, in so many groups that the size of the prior's examples does not matter.

    The second errs in small groups, and is a standard deviation or two behind in all.
    """
    if (groups := options.get("groups")) is None:
        return []
    sizes = np.bincount(groups)
    evens, odds, hit = np.arange(0, len(sizes), 2), np.arange(1, len(sizes), 2), len(groups) // 14
    behind = np.sqrt(hit * (sizes[:2] ** 2).sum() / options.get("ess_ratio", 1))
    surplus = round((hit * sizes[0] - behind) / sizes[1])
    shared = (hit - surplus) // 2
    first, second = odds[: shared + surplus], [*odds[-shared:], *evens[:hit]]
    return [np.flatnonzero(np.isin(groups, each)) for each in (first, second)]
