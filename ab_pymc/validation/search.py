"""Random tables, and shrinking one that fails until a person can see why."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ab_pymc.arguments import Floats
from ab_pymc.validation.cases import Question

_MOST_TRIALS = 400
_MOST_CELLS = 60_000


@dataclass(frozen=True)
class Limits:
    """The sizes of table that an implementation claims to handle."""

    min_rows: int = 2
    max_rows: int = 10**9
    max_predictors: int = 10**9

    def excuse(self, losses: Floats) -> str | None:
        """Why this table is left out, if it is."""
        if losses.shape[1] > self.max_predictors:
            return f"more than {self.max_predictors} predictors"
        if len(losses) < self.min_rows:
            return f"fewer than {self.min_rows:,} rows"
        return f"more than {self.max_rows:,} rows" if len(losses) > self.max_rows else None


def random_question(
    name: str, target: str, options: Collection[str], limits: Limits, rng: np.random.Generator
) -> Question:
    """A close contest of random size and kind, under some of the ``options``."""

    def between(low: int, high: int) -> int:  # as often tens as hundreds
        return int(np.exp(rng.uniform(np.log(low), np.log(max(low, high) + 1))))

    rows = between(limits.min_rows, min(limits.max_rows, max(5000, 4 * limits.min_rows)))
    predictors = between(2, min(limits.max_predictors, 80, _MOST_CELLS // rows))
    zero_one = target in ("dirichlet", "pairwise") or rng.random() < 0.3
    losses = (_zero_one if zero_one else _real)(rng, rows, predictors)
    for twist in _TWISTS:
        if rng.random() < 0.2:
            twisted = twist(losses.copy(), rng)
            # The t model's prior for a constant column is a convention of ours.
            losses = twisted if target != "t" or np.ptp(twisted, axis=0).all() else losses
    settings: dict[str, Any] = {"ess_ratio": float(rng.choice([0.3, 0.5, 0.75, 0.9]))}
    if target in ("dirichlet", "pairwise"):
        settings["prior_strength"] = float(rng.choice([0, 1, 2.5, 16, 40]))
    if target in ("dirichlet", "t"):
        low, high = losses.min() - rng.integers(3), losses.max() + rng.integers(1, 4)
        settings["bounds"] = float(low), float(high)
    chosen = {k: v for k, v in settings.items() if rng.random() < 0.35 and k in options}
    return with_effort(Question(name, "search", target, losses, chosen, screen=4))


def with_effort(question: Question) -> Question:
    """About the same work for a table of any size: all the draws if it is small."""
    budget = 12 if question.screen else 100
    return replace(question, effort=min(budget / question.work, 0.4 if question.screen else 1))


def _zero_one(rng: np.random.Generator, rows: int, predictors: int) -> Floats:
    rate, shared = rng.choice([2 / rows, 0.05, 0.3, 0.5, 0.9]), rng.choice([0, 0.5, 0.9])
    own = rng.random((rows, predictors))
    chosen = np.where(rng.random((rows, predictors)) < shared, rng.random((rows, 1)), own)
    return (chosen < rate).astype(float)


def _real(rng: np.random.Generator, rows: int, predictors: int) -> Floats:
    """Multiples of a power of two, so that no sum is a tie for one program and not for another."""
    shape = rows, predictors
    kinds = [
        rng.normal(size=shape) + rng.normal(size=(rows, 1)),
        rng.lognormal(0, 1.5, shape),
        rng.integers(-2, 6, shape),
        rng.exponential(size=shape) * (rng.random(shape) < 0.3),
    ]
    values = kinds[rng.integers(len(kinds))] + np.eye(*shape) / 8
    return np.round(values * 1024) / 1024 * 2.0 ** rng.integers(-6, 12)


def _with_a_twin(losses: Floats, rng: np.random.Generator) -> Floats:
    losses[:, rng.integers(losses.shape[1])] = losses[:, losses.sum(axis=0).argmin()]
    return losses


def _with_a_constant(losses: Floats, rng: np.random.Generator) -> Floats:
    losses[:, rng.integers(losses.shape[1])] = losses.max()
    return losses


_TWISTS: tuple[Callable[[Floats, np.random.Generator], Floats], ...] = (
    _with_a_twin,
    _with_a_constant,
    lambda losses, _: losses[np.lexsort(losses.T)],
    lambda losses, rng: losses[np.sort(rng.integers(min(len(losses), 6), size=len(losses)))],
)


def shrunk(question: Question, limits: Limits, fails: Callable[[Question], bool]) -> list[Question]:
    """Ever simpler questions on which ``fails`` still holds, the simplest first."""
    found, trials, size = [replace(question, core=None, screen=4)], 0, question.losses.size
    while trials < _MOST_TRIALS:
        start = len(found)
        for simplify in (_fewer_options, _fewer_columns, _fewer_rows, _plainer):
            candidates = simplify(found[-1])
            while trials < _MOST_TRIALS and (candidate := next(candidates, None)) is not None:
                if min(candidate.losses.shape) < 2 or limits.excuse(candidate.losses):
                    continue
                if not _is_fair(candidate):
                    continue
                trials += 1 + size // 20_000  # a large table is slow to try
                candidate = with_effort(replace(candidate, name=f"trial {trials}"))
                if fails(candidate):
                    found.append(candidate)
                    candidates, size = simplify(candidate), candidate.losses.size
        if len(found) == start:
            break
    return found[:0:-1]


def _is_fair(question: Question) -> bool:
    """Whether the target still says what the right answer is."""
    losses, options = question.losses, question.options
    if "groups" in options and len(set(options["groups"].tolist())) < 2:
        return False
    if "bounds" in options:
        return bool(options["bounds"][0] <= losses.min() and losses.max() <= options["bounds"][1])
    zero_one = bool(np.isin(losses, (0, 1)).all())
    if question.target == "t":
        return zero_one or bool(np.ptp(losses, axis=0).all())
    return zero_one or question.target not in ("dirichlet", "pairwise")


def _fewer_options(question: Question) -> Iterator[Question]:
    for name in question.options:
        yield replace(question, options={k: v for k, v in question.options.items() if k != name})


def _fewer_columns(question: Question) -> Iterator[Question]:
    for kept in _without_a_part(question.losses.shape[1]):
        yield replace(question, losses=question.losses[:, kept])


def _fewer_rows(question: Question) -> Iterator[Question]:
    for kept in _without_a_part(len(question.losses)):
        options = dict(question.options)
        if "groups" in options:
            options["groups"] = np.unique(options["groups"][kept], return_inverse=True)[1]
        yield replace(question, losses=question.losses[kept], options=options)


def _plainer(question: Question) -> Iterator[Question]:
    """Rounder numbers, and then zeros, which make a table that has to stay large easy to print."""
    losses = question.losses
    plainer = [(losses > np.median(losses)).astype(float), losses.round(), (losses * 4).round() / 4]
    for values in plainer:
        if len(np.unique(values)) < len(np.unique(losses)):
            yield replace(question, losses=values)
    for axis in (0, 1) if losses.size > 24 else ():
        for kept in _without_a_part(losses.shape[axis]):
            mask = np.expand_dims(kept, 1 - axis)
            filled = np.where(mask, losses, losses.max() if axis else losses.min())
            if not np.array_equal(filled, losses):
                yield replace(question, losses=filled)


def _without_a_part(count: int) -> Iterator[Any]:
    """Masks that leave out a half, then a quarter, and so on: at each size, up to four places."""
    part = count // 2
    while part:
        for start in np.unique(np.linspace(0, count - part, 4 if part > 1 else 8).astype(int)):
            kept = np.ones(count, dtype=bool)
            kept[start : start + part] = False
            yield kept
        part //= 2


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
