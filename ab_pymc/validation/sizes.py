"""The cases on which optimised code goes wrong: at the edges of blocks, words and integers.

Each table is nearly all ties and hopeless predictors, with a few rows and columns planted at its
edges to decide it. A row that is skipped or a column that is misread then moves Pr(best) by tenths,
which a few hundred draws can show.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ab_pymc.validation.cases import Question, reference_tables

_ROWS = (
    *(edge + step for edge in (32, 64, 128, 256, 512, 1024, 4096) for step in (-1, 0, 1)),
    *(1000, 2049, 8193, 10_000, 16_385, 32_769, 65_536, 65_537, 100_003),
)
_PREDICTORS = (5, *(edge + step for edge in (8, 16, 32, 64, 128, 256) for step in (-1, 0, 1)), 300)
_LONG_AND_WIDE = ((1025, 65), (4097, 129), (20_001, 17))
_MANY_DISTINCT = (70_001, 22)  # real values reach so many distinct rows with fewer columns
# Neighbours, and columns at the same place in two bytes or in two words of 32 or 64 bits.
_WORD_MATES = ((66, 67), (3, 11), (3, 35), (3, 67), (70, 102), (1, 129))
_SIZES_FOR_OPTIONS = ((257, 2), (4097, 2), (65_537, 2), (400, 9), (400, 33), (400, 129), (2049, 65))
# Each setting, and errors of two predictors between whom it makes a large difference.
_SETTINGS: tuple[tuple[dict[str, Any], tuple[int, int], tuple[str, ...]], ...] = (
    ({"ess_ratio": 0.125}, (8, 18), ("dirichlet", "bayesian-bootstrap", "bootstrap", "t")),
    ({"prior_strength": 0}, (0, 1), ("dirichlet",)),
    ({"prior_strength": 100}, (4, 14), ("dirichlet",)),
    ({"bounds": (-3.0, 5.0)}, (2, 8), ("dirichlet", "t")),
)
_HALF = {"ess_ratio": 0.5}
_DECISIVE = 2.0**22  # beside real-valued noise below 1, which then decides nothing


def sized_questions(target: str, most_predictors: int) -> Iterator[Question]:
    """All of them. A long table is split so as to need no more than ``most_predictors``."""
    yield from _long(target, most_predictors)
    yield from _wide(target)
    yield from _shapes(target)
    yield from _options(target)
    yield from _groups(target)


def _long(target: str, most_predictors: int) -> Iterator[Question]:
    """Each predictor errs on one row at an edge, and the last on two rows in between."""
    for rows in _ROWS:
        block = 100_000 if rows > 100_000 else 1 << ((rows - 1).bit_length() - 1)
        edges = sorted({0, block - 1, block, rows - 1})
        inner = [rows // 3, rows // 3 + 2]
        for start in range(0, len(edges), most_predictors - 1):
            some = edges[start : start + most_predictors - 1]
            errors = dict(enumerate([*([edge] for edge in some), inner]))
            name = f"{rows:,} rows" + f", from row {some[0] + 1:,}" * (some != edges)
            yield from _in_both_kinds(_planted(name, "rows", target, rows, len(errors), errors))
    # A 16-bit count wraps or sticks, and either changes the winner's lead.
    losses = np.repeat([[0.0, 1], [1, 0]], [2**16 + 700, 2**16 + 364], axis=0)
    yield _quick(Question("a row repeated 66,236 times", "rows", target, losses))
    losses = np.repeat([[0.0, 1], [1, 0], [1, 1]], [300, 330, 67_000], axis=0)
    yield _quick(Question("a tie repeated 67,000 times", "rows", target, _shuffled(losses)))


def _wide(target: str) -> Iterator[Question]:
    """The contenders are the columns at the edges, with one to three errors each."""
    sizes = [*((80, each) for each in _PREDICTORS), *_LONG_AND_WIDE]
    for rows, predictors in sizes + [_MANY_DISTINCT] * (target == "dirichlet"):
        word = 1 << ((predictors - 1).bit_length() - 1)
        columns = sorted({0, word - 1, word, predictors - 1})
        own_rows = ([0, rows // 2], [rows - 2], [1, 2, 3], [rows - 1])[-len(columns) :]
        errors = dict(zip(columns, own_rows, strict=True))
        name = f"{predictors} predictors" + f" on {rows:,} rows" * (rows > 80)
        yield from _in_both_kinds(_planted(name, "predictors", target, rows, predictors, errors))
    for first, second in _WORD_MATES:
        # Only the prior can favour the second, and only if their random bits are independent.
        counts = (0, 1) if target == "dirichlet" else (1, 2)
        name = f"columns {first + 1} and {second + 1} of 130"
        errors = dict(zip((first, second), _spread(counts, 80), strict=True))
        yield _planted(name, "predictors", target, 80, 130, errors)


def _shapes(target: str) -> Iterator[Question]:
    if target == "t":
        return
    for first, second in ((12, 18), (40, 52), (160, 185)):
        losses = _shuffled(np.repeat([[1.0, 0], [0, 1]], [first, second], axis=0))
        name = f"counts of {first} and {second}"
        yield Question(name, "shapes", target, losses, effort=min(40 / first, 1), screen=3)
    for count, calls in ((8, 3), (32, 6), (128, 18)):
        yield _one_cell_against_four(f"a count of {count} against four", target, count, {}, calls)
    if target != "bootstrap":
        options = {"ess_ratio": 0.1}
        yield _one_cell_against_four("a shape of 0.4 against four", target, 4, options, 2)


def _one_cell_against_four(
    name: str, target: str, count: int, options: Mapping[str, Any], calls: int
) -> Question:
    """Two predictors err ``count`` times each, so each is the best with probability 1/2.

    The first one's rows are all alike, and two hopeless columns part the second's into four cells.
    Code that merges equal rows then draws one Gamma(count) against four smaller ones, and an
    approximation that loses the skew of the large one moves its median.
    """
    cells = [[1, 0, 1, 1], *([0, 1, a, b] for a in (0, 1) for b in (0, 1)), [0, 0, 1, 1]]
    counts = [count, *[count // 4] * 4, 240 if options else max(32 - count, 0)]
    losses = _shuffled(np.repeat(np.array(cells, dtype=float), counts, axis=0))
    effort = 0.2 if options else 1.0
    return _decided_by(Question(name, "shapes", target, losses, options, effort, calls), (0, 1))


def _options(target: str) -> Iterator[Question]:
    settings = [(size, *each) for size in _SIZES_FOR_OPTIONS for each in _SETTINGS]
    settings += [
        ((400, 257), *_SETTINGS[0]),
        ((400, 24), {"prior_strength": 400}, (20, 50), ("dirichlet",)),
        ((400, 33), {"ess_ratio": 0.5, "prior_strength": 32}, (4, 14), ("dirichlet",)),
    ]
    for (rows, predictors), options, counts, targets in settings:
        if target in targets:
            told = ", ".join(f"{option}={value}" for option, value in options.items())
            errors = dict(zip((0, predictors - 1), _spread(counts, rows), strict=True))
            name = f"{rows:,} x {predictors}, {told}"
            yield _planted(name, "options by size", target, rows, predictors, errors, options)
    if target in ("dirichlet", "t"):
        losses, options = reference_tables()["real values"], {"bounds": (-1.0, 4.0)}
        yield Question("real values, with bounds", "options", target, losses, options, effort=0.2)


def _groups(target: str) -> Iterator[Question]:
    """Neither the size of a prior cell nor the discount for few groups matters to any of these."""
    groups = np.arange(60) % 6
    losses = reference_tables()["tutorial"][groups]
    yield Question("tutorial, ten times", "groups", target, losses, {"groups": groups}, effort=0.2)
    for count, predictors, more in ((400, 2, {}), (400, 65, {}), (5000, 2, {}), (1200, 2, _HALF)):
        small, large = (4, 4) if target == "t" else (1, 7)
        groups = _shuffled(np.repeat(np.arange(count), np.resize([small, large], count)))
        # The second errs in small groups, and is a standard deviation or two behind in all.
        evens, odds, hit = np.arange(0, count, 2), np.arange(1, count, 2), 3 * count // 10
        behind = np.sqrt(hit * (small**2 + large**2) / more.get("ess_ratio", 1))
        surplus = round((hit * small - behind) / large)
        shared = (hit - surplus) // 2
        first, second = odds[: shared + surplus], [*odds[-shared:], *evens[:hit]]
        erring = (np.flatnonzero(np.isin(groups, each)) for each in (first, second))
        errors = dict(zip((0, predictors - 1), erring, strict=True))
        name = f"{count:,} groups of {predictors} predictors" + ", ess_ratio=0.5" * bool(more)
        options = {"groups": groups, **more}
        yield _planted(name, "groups", target, len(groups), predictors, errors, options)


def _planted(
    name: str,
    group: str,
    target: str,
    rows: int,
    predictors: int,
    errors: Mapping[int, Any],
    options: Mapping[str, Any] | None = None,
) -> Question:
    """Zero-one losses. The columns in ``errors`` err on those rows alone, and the rest on most.

    The rest all err on the deciding rows, which therefore differ in the contenders alone.
    """
    losses = np.ones((rows, predictors))
    if predictors > len(errors):
        rate = 0.6 if rows > 4000 else 0.85  # long tables have as many distinct rows as can be
        losses[np.random.RandomState(predictors).rand(rows, predictors) > rate] = 0
        losses[[row for erring in errors.values() for row in erring]] = 1
    for column, erring in errors.items():
        losses[:, column] = 0
        losses[list(erring), column] = 1
    return _decided_by(_quick(Question(name, group, target, losses, options or {})), errors)


def _quick(question: Question) -> Question:
    """With so few draws that a dense matrix of draws by rows stays under 300 MB."""
    rows, strength = len(question.losses), question.options.get("prior_strength", 0)
    if rows > 30_000:
        return replace(question, effort=0.01, screen=1 if question.losses.size > 1e6 else 2)
    if rows > 5000 or strength > 50 or question.losses.size > 100_000:
        return replace(question, effort=0.01, screen=3)
    return replace(question, effort=0.02 if question.losses.size > 1500 else 0.04, screen=3)


def _decided_by(question: Question, columns: Any) -> Question:
    return replace(question, core=(tuple(columns), question.losses[:, list(columns)]))


def _in_both_kinds(question: Question) -> Iterator[Question]:
    """Code may take one path for zero-one losses and another for real ones."""
    assert question.core is not None
    (columns, core), (rows, predictors) = question.core, question.losses.shape
    size = rows if question.group == "rows" else predictors
    past_an_edge = size % 8 == 1 and question.losses.size < 30_000
    if question.target == "dirichlet" or size % 2 == 0 or past_an_edge:
        yield question
    if question.target != "dirichlet" and size % 2:
        # Efron's resamples often miss every deciding row, and noise would then decide.
        is_noisy = rows > 1000 and question.target != "bootstrap"
        scale = _DECISIVE if is_noisy else 3.25
        noise = np.random.RandomState(rows).randint(2**20, size=(rows, predictors)) / 2**20
        losses, name = scale * question.losses + is_noisy * noise, f"{question.name}, real"
        yield replace(question, name=name, losses=losses, core=(columns, scale * core))


def _spread(counts: Sequence[int], rows: int) -> list[Any]:
    """This many rows for each predictor, with none shared, from the first row to the last."""
    places = np.linspace(0, rows - 1, sum(counts)).astype(int)
    return np.split(_shuffled(places), np.cumsum(counts)[:-1])


def _shuffled(rows: Any) -> Any:
    return np.random.RandomState(0).permutation(rows)
