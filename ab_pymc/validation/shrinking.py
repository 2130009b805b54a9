"""Shrinking a table that fails, until what is left says why it fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import Question, with_effort
from ab_pymc.validation.family import Limits, is_fair
from ab_pymc.validation.recipes import CONTESTS, ZERO_ONE, Recipe

MOST_TRIALS = 120
_MOST_WORK = 1e6  # of one draw, summed over the trials: about ten times that of the longest table
# Code changes its path at such sizes, so they are tried before those between.
_ROUND = {*(2**k for k in range(34)), *(digit * 10**k for digit in (1, 2, 5) for k in range(7))}
_EDGES = sorted({size + step for size in _ROUND for step in (-1, 0, 1)})
_TOLD = ("values", "place", "rows", "predictors", "density", "contest", "setting", "earlier")
_WHERE = {
    "all": "scattered",
    "first": "at the start",
    "middle": "in the middle",
    "last": "at the end",
}


class _Dial(NamedTuple):
    """One trait: its simpler ``levels``, the simplest first, and the table at each of them.

    ``condition`` says what the failure needs, given the nearest level at which it passes.
    """

    trait: str
    levels: Sequence[Any]
    at: Callable[[Any], "Recipe | _Part"]
    condition: Callable[[Any], str]


@dataclass(frozen=True)
class _Part:
    """Of a table that has no recipe: its leading columns, and the rows that part them the most."""

    whole: Question
    rows: int
    predictors: int
    setting: tuple[str, ...]

    def question(self) -> Question:
        losses = self.whole.losses
        losses = losses[
            :, np.sort(np.argsort(losses.sum(axis=0), kind="stable")[: self.predictors])
        ]
        kept = np.sort(np.argsort(-np.ptp(losses, axis=1), kind="stable")[: self.rows])
        options = {name: self.whole.options[name] for name in self.setting}
        if "groups" in options:
            options["groups"] = np.unique(options["groups"][kept], return_inverse=True)[1]
        part = replace(self.whole, losses=losses[kept], options=options, core=None, screen=4)
        return with_effort(part)

    def is_fair(self, limits: Limits) -> bool:
        """Whether the target still says what the right answer is."""
        question = self.question()
        losses, options = question.losses, question.options
        if limits.excuse(*losses.shape) or not np.any(options.get("groups", 1)):
            return False
        if "bounds" in options or np.isin(losses, (0, 1)).all():
            return True
        if question.target == "t":
            return bool(np.ptp(losses, axis=0).all())
        return question.target not in ("dirichlet", "pairwise")


def shrunk(
    question: Question, limits: Limits, fails: Callable[[Question], bool]
) -> Iterator[tuple[Question, list[str]]]:
    """Simpler questions that still fail, the simplest first, each with what its failure needs.

    One trait at a time is bisected, until none can be simpler or the trials or the work run out.
    """
    rows, predictors = question.losses.shape
    now = question.recipe or _Part(question, rows, predictors, tuple(question.options))
    verdicts: dict[Recipe | _Part, bool | None] = {now: True}
    found: list[tuple[Recipe | _Part, dict[str, str]]] = [(now, {})]
    trials = work = 0.0

    def verdict(table: Recipe | _Part) -> bool | None:
        """Whether it fails, or None if it cannot be tried."""
        nonlocal trials, work
        if table not in verdicts and trials < MOST_TRIALS and work < _MOST_WORK:
            verdicts[table] = None
            if is_fair(table, limits) if isinstance(table, Recipe) else table.is_fair(limits):
                trial = replace(table.question(), name=f"trial {trials}")
                trials, work = trials + 1, work + trial.work + trial.losses.size / 30
                verdicts[table] = bool(fails(trial))
        return verdicts.get(table)

    start = 0
    while start < len(found):
        turns = [_at_first] * (not start) + [_sizes, _values, _traits]
        start = len(found)
        for turn in turns:
            for number in range(len(list(turn(found[-1][0])))):
                now, needs = found[-1]
                dial = list(turn(now))[number]
                low, high = 0, len(dial.levels)
                while low < high:
                    middle = (low + high - 1) // 2
                    is_failing = verdict(dial.at(dial.levels[middle]))
                    low, high = (low, middle) if is_failing else (middle + 1, high)
                if high < len(dial.levels):
                    needs = {trait: text for trait, text in needs.items() if trait != dial.trait}
                    found.append((dial.at(dial.levels[high]), needs))
                if high and verdict(dial.at(nearest := dial.levels[high - 1])) is False:
                    needs[dial.trait] = dial.condition(nearest)
    now, needs = found[-1]
    # The simplest table is sparse, so only a denser one can show that this matters.
    if (
        isinstance(now, Recipe)
        and now.density < 0.1
        and verdict(replace(now, density=0.9)) is False
    ):
        needs["density"] = (
            f"only {100 * (now.question().losses != 0).mean():.2g}% of the cells are not zero"
        )
    for table, needs in reversed(found):
        yield table.question(), [needs[trait] for trait in _TOLD if needs.get(trait)]


def _counts(trait: str, now: int, at: Any, condition: str, least: int) -> Iterator[_Dial]:
    """Round numbers first, and then those between."""
    edges = [size for size in _EDGES if least <= size < now]
    yield _Dial(trait, edges, at, condition.format)
    yield _Dial(trait, range(max(edges, default=now), now), at, condition.format)


def _sizes(table: Any) -> Iterator[_Dial]:
    for name in ("rows", "predictors"):

        def at(size: int, name: str = name) -> Any:
            return replace(table, **{name: size})

        # A recipe keeps its deciding rows, and without room for them it would pass for that alone.
        room = table.deciding_rows if name == "rows" and isinstance(table, Recipe) else 2
        condition = f"there are more than {{:,}} {name}"
        yield from _counts(name, getattr(table, name), at, condition, room)


def _values(table: Any) -> Iterator[_Dial]:
    if not isinstance(table, Recipe):
        return
    (low, high), step = table.values, table.step
    is_whole = isinstance(step, int)

    def with_values(values: tuple[float, float]) -> Recipe:
        return replace(table, values=values)

    def reaching(size: int) -> Recipe:
        """The value furthest from 0 is this far. Neighbouring values stay neighbours."""
        if -low > high:
            return with_values((-size, -size + 1 if step == 1 else min(high, size - 1)))
        return with_values((size - 1 if step == 1 else max(low, -size), size))

    kind = "a value is not a whole number" * (not is_whole)
    kind = "a value is negative" if low < 0 and is_whole else kind
    yield _Dial("values", [ZERO_ONE] * (table.values != ZERO_ONE), with_values, lambda _: kind)
    finer = f"the values differ by as little as {step:.1g}" if step < 0.5 else "a value is negative"
    fractions = [(0.25, 0.75)] * (not is_whole and table.values != (0.25, 0.75))
    yield _Dial("values", fractions, with_values, lambda _: finer)
    # A type that wraps fails at the powers of two alone, as only there it parts two neighbours.
    size = int(max(-low, high)) * is_whole
    powers = [2**k for k in range(size.bit_length()) if 2**k < size]
    beyond = "a value is below -{:,}" if -low > high else "a value exceeds {:,}"
    yield _Dial("values", powers, reaching, beyond.format)
    between = range(max(powers, default=size), size)
    yield _Dial("values", between[:2], reaching, beyond.format)
    yield _Dial("values", between, reaching, beyond.format)


def _choice(table: Any, field: str, simplest: Any, condition: str) -> _Dial:
    levels = [simplest] * (getattr(table, field) != simplest)
    return _Dial(field, levels, lambda to: replace(table, **{field: to}), condition.format)


def _at_first(table: Any) -> Iterator[_Dial]:
    if isinstance(table, Recipe):
        # A pair shows a fault as starkly at any size.
        yield _choice(table, "contest", "pair", CONTESTS[table.contest])
        # Other numbers, or the trials before this one would stand in for the earlier call.
        earlier = table.earlier.format(*dict(table.setting))
        anew = replace(table, seed=table.seed + 6 * bool(earlier))
        yield _choice(anew, "earlier", "", f"the call before had {earlier}")


def _traits(table: Any) -> Iterator[_Dial]:
    options = " and ".join(each if isinstance(each, str) else each[0] for each in table.setting)
    yield _choice(table, "setting", (), f"the call has {options}")
    if isinstance(table, Recipe):
        rows = "deciding rows" if table.values == ZERO_ONE else "rows with such values"
        yield _choice(table, "place", "first", f"the {rows} are {_WHERE[table.place]}")
        yield _choice(table, "density", 0.0, "the other rows are not all zeros")


def runs_of(losses: Floats) -> tuple[Any, Any]:
    """A table in short: each row that differs from the one before, and how often it stands."""
    starts = np.flatnonzero(np.append(True, (losses[1:] != losses[:-1]).any(axis=1)))
    rows = losses[starts]
    is_whole = (rows % 1 == 0).all() and np.abs(rows).max() < 2**53
    return rows.astype(int) if is_whole else rows, np.diff(starts, append=len(losses))


def as_a_test(question: Question, more: dict[str, Any]) -> str:
    """Python to paste into a test file, in which ``fn`` is the implementation."""
    losses = question.losses
    distinct, repeats = runs_of(losses)
    runs = 2 * len(distinct) < len(losses)
    rows = (distinct if runs else distinct.repeat(repeats, axis=0)).tolist()
    table = str(rows)
    if len(table) > 60:
        table = "[\n" + "".join(f"        {row},\n" for row in rows) + "    ]"
    if runs:
        table = f"np.repeat({table}, {repeats.tolist()}, axis=0)"
    options = {
        k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in question.options.items()
    }
    entry = f"(losses, {options})" if options else "losses"
    rest = "".join(f", {name}={value!r}" for name, value in more.items() if value is not None)
    return (
        f"def test_smallest_failure():\n    losses = {table}\n"
        f"    ab.validate(fn, {question.target!r}, tables=[{entry}]{rest}).assert_passed()"
    )
