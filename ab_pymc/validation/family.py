"""Which tables are generated: a covering design over the fields of a recipe, and random ones.

Optimised code picks its path by two or three traits of a table at once. Every combination of all
the traits would take days, but a few more than a hundred tables hold each of those in ``_needs``.
"""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from itertools import islice, product
from operator import and_
from typing import Any

import numpy as np

from ab_pymc.validation.recipes import CONTESTS, EARLIER, PLANTED, SETTINGS, ZERO_ONE, Recipe

# Sizes on either side of the edges of blocks and words, in classes.
_LENGTHS = (
    (8193, 10_000, 12_289, 20_001),
    (2049, 3001, 4095, 4096, 4097, 5001),
    (255, 256, 257, 511, 512, 513, 1000, 1023, 1024, 1025),
    (31, 32, 33, 63, 64, 65, 127, 128, 129),
)
_WIDTHS = (
    (2, 3, 4, 5, 7, 8, 9, 15, 16, 17),
    (31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 300, 1025),
)
_REAL = (-1.0, 1.0)
# Too costly to be drawn by chance. The last has more distinct rows than 16 bits can number.
_HUGE = {
    (32_769, 5): (255, 256),
    (65_536, 4): (0, 4),
    (65_537, 5): ZERO_ONE,
    (100_003, 5): _REAL,
    (2049, 257): _REAL,
    (10_001, 65): _REAL,
    (8193, 129): ZERO_ONE,
    (70_001, 22): ZERO_ONE,
}
_FINE = ((0.0, 2.0**-14), (1.0, 1 + 2.0**-14))  # too fine to stand among zeros and ones
_VALUES = (
    *(ZERO_ONE, (0, 4), (-1, 0), (0.25, 0.75), _REAL),
    *(
        (0, 16),
        (0, 255),
        (-128, 127),
        (0, 2**32),
    ),  # they fill a type, so sums and differences overflow it
    *((127, 128), (255, 256), (-129, -128), (32_767, 32_768), (65_535, 65_536)),  # one past it
    *_FINE,
)
_PLACES = ("all", "first", "middle", "last")
_DENSITIES = (0.0, 0.004, 0.03), (0.5, 1.0)  # the sparse and the dense
_MOST_CELLS = 300_000
_FLOAT32_REACH, _FLOAT64_REACH = 2**19, 2**27  # a sum, over the differences that must show in it
_CANDIDATES, _TRIES = 10, 80

type _Need = dict[str, Any]  # for some fields of a recipe, the levels that will do


@dataclass(frozen=True)
class Limits:
    """The sizes of table that an implementation claims to handle."""

    min_rows: int = 2
    max_rows: int = 10**9
    max_predictors: int = 10**9

    def excuse(self, rows: int, predictors: int) -> str | None:
        """Why a table of this size is left out, if it is."""
        if predictors > self.max_predictors:
            return f"more than {self.max_predictors} predictors"
        if rows < self.min_rows:
            return f"fewer than {self.min_rows:,} rows"
        return f"more than {self.max_rows:,} rows" if rows > self.max_rows else None


@cache
def design(target: str, limits: Limits) -> tuple[Recipe, ...]:
    """Recipes that meet every need that can be met: the same ones every time, smallest first."""
    levels, rng, chosen = _levels(target), random.Random(2012), []
    needs = [levels | need for need in _needs(target, limits)]
    needs = [need for need in needs if all(need.values())]
    # For each level of each field, a bit for each need that it suits.
    suits: dict[tuple[str, Any], int] = {}
    for bit, need in enumerate(needs):
        for pair in ((field, level) for field in need for level in need[field]):
            suits[pair] = suits.get(pair, 0) | 1 << bit
    unmet = (1 << len(needs)) - 1

    def meets(recipe: Recipe) -> int:
        return reduce(and_, (suits[field, getattr(recipe, field)] for field in needs[0]), unmet)

    for bit, need in enumerate(needs):
        if unmet >> bit & 1:
            drawn = ({field: rng.choice(need[field]) for field in need} for _ in range(_TRIES))
            recipes = (Recipe(target, **fields, seed=bit) for fields in drawn)
            good = (each for each in recipes if _is_telling(each) and is_fair(each, limits))
            if candidates := list(islice(good, _CANDIDATES)):
                chosen.append(
                    max(candidates, key=lambda x: meets(x).bit_count() / (_cost(x) + 2000))
                )
                unmet &= ~meets(chosen[-1])
    return tuple(sorted(chosen, key=_cost))


def _cost(recipe: Recipe) -> float:
    return (recipe.rows + 100) * (1 + recipe.predictors / 20)


def _needs(target: str, limits: Limits) -> Iterator[_Need]:
    """The costliest come first, so that each such table meets as many other needs as it can."""

    def within(sizes: Sequence[int], low: int, high: int) -> list[int]:  # a limit is an edge too
        return sorted({min(size, high) for size in sizes if size >= low and min(sizes) <= high})

    longest, long, medium, short = (within(x, limits.min_rows, limits.max_rows) for x in _LENGTHS)
    narrow, wide = (within(each, 2, limits.max_predictors) for each in _WIDTHS)
    rows, widths, medium = longest + long + medium + short, narrow + wide, medium or short
    long = long or medium[-3:]
    shapes = [(longest, widths), *product((long, medium, short), (narrow, wide))]
    # With a prior, other values need bounds, which an implementation need not take.
    plain = [ZERO_ONE] if target in ("dirichlet", "pairwise") else _VALUES

    def need(m: Any = rows, d: Any = widths, **levels: Any) -> _Need:
        usual = {"rows": m, "predictors": d, "values": plain, "setting": [()], "earlier": [""]}
        return usual | levels

    edges, pair = partial(need, contest=["edges"]), partial(need, contest=["pair"])
    for (m, d), values in list(_HUGE.items())[: None if target == "dirichlet" else -1]:
        values, width = values if values in plain else ZERO_ONE, min(d, limits.max_predictors)
        distinct = {"place": ["all"], "density": [1.0]} if values == _REAL else {"density": [0.5]}
        yield edges([m] * bool(rows), [width], values=[values], **distinct)
    # Bits and real numbers nearly always have paths of their own, each with its ragged ends.
    for (ms, ds), values in product(shapes, [ZERO_ONE, _REAL][: len(plain)]):
        yield edges([m for m in ms if m % 8], [d for d in ds if d % 8 == 1], values=[values])
    yield from (edges(d=[d], values=[ZERO_ONE]) for d in wide if d % 32 < 2)
    # Odd rows that no look at the first rows finds, nor at the last too.
    late = [(long, ["middle"]), (longest, ["middle", "last"]), (medium, ["last"])]
    for (ms, places), values in product(late[: len(plain)], _VALUES):
        yield need(ms, place=places, values=[values])
    yield from (edges([m], widths[2:] or widths) for m in rows)
    yield from (edges(d=[d]) for d in widths[2:])
    for shape in [*shapes, (medium, wide[-5:])]:
        for contest, density in product([*PLANTED, "open"], _DENSITIES):
            yield need(*shape, contest=[contest], density=density)
        whole = partial(need, *shape, place=["all"], density=[0.5])
        yield from (whole(contest=["drift"]), whole(contest=["outsider"]))
        yield whole(contest=["long shots"], values=[ZERO_ONE])
    for shape, values in product([*shapes[:5], (short, widths)][:: 1 if plain[1:] else 2], _VALUES):
        yield need(*shape, values=[values], place=_PLACES[: 1 if values in _FINE else None])
    for values in plain:
        yield from (need(values=[values], place=[place]) for place in _PLACES)
        yield from (need(long, values=[values], density=some[:2]) for some in _DENSITIES)
        yield need(values=[values], contest=["open"], density=_DENSITIES[1])
    # Nothing but the deciding rows: one risk is a multiple of another, and the prior counts most.
    for size in [(short, narrow[-1:]), (short, wide[8:9]), (long, wide)]:
        yield pair(*size, values=[ZERO_ONE], density=[0.0])
    yield pair(long, [2], values=[_REAL], density=[0.0])  # a row that sums to 0
    settings = _levels(target)["setting"]
    sizes = [([50_001] * bool(rows), [2]), *product((long, medium), (narrow[-3:], wide[6:]))]
    for setting, size in product(settings[1:], sizes):
        yield pair(
            *size, setting=[setting], place=_PLACES[: 1 if "groups" in dict(setting) else None]
        )
    sizes = [(long[:1], wide[5:6]), (medium[-3:], narrow)]
    for size, earlier, setting in product(sizes, EARLIER, settings):
        hidden = {"place": ["all" if "groups" in dict(setting) else "middle"], "density": [0.5]}
        yield pair(*size, values=[ZERO_ONE], setting=[setting], earlier=[earlier], **hidden)


def _levels(target: str) -> _Need:
    taken = {"dirichlet": ("prior_strength", "bounds"), "t": ("bounds",)}.get(target, ())
    taken = ("prior_strength",) if target == "pairwise" else (*taken, "groups")
    return {
        "contest": list(CONTESTS),
        "values": _VALUES,
        "place": _PLACES,
        "density": sum(_DENSITIES, ()),
        "setting": [(), *(each for each in SETTINGS if dict(each).keys() <= {"ess_ratio", *taken})],
    }


def is_fair(recipe: Recipe, limits: Limits) -> bool:
    """Whether the target has one right answer to it, which single precision can reach."""
    (low, high), rows, options = recipe.values, recipe.rows, dict(recipe.setting)
    largest, everywhere, is_zero_one = max(-low, high), recipe.place == "all", (low, high) == (0, 1)
    sizes = (rows, recipe.predictors), recipe.earlier_size
    if any(min(size) < 2 or limits.excuse(*size) for size in sizes):
        return False
    if "groups" in options and not (everywhere and recipe.contest == "pair"):
        return False
    if "groups" in options and rows < 1000 * (1 + recipe.has_prior):  # or conventions would show
        return False
    if recipe.earlier and len(options) != (recipe.earlier in EARLIER[-2:]):
        return False
    if not is_zero_one and (
        recipe.earlier or recipe.contest == "long shots" or recipe.target == "pairwise"
    ):
        return False
    if recipe.contest == "outsider" and not everywhere:
        return False
    if everywhere:  # centring takes away an offset, but no sampler with a prior need centre
        reach = _FLOAT32_REACH if recipe.has_prior else _FLOAT64_REACH
        return rows * max(largest, 1) <= reach * recipe.step
    if recipe.has_prior or "bounds" in options:  # a far value would let the prior decide
        return recipe.step >= max(largest, 1) / 2
    odd = max(rows // 16, 4) if recipe.contest not in PLANTED else 26 if options else 4
    return recipe.step >= 0.5 and rows + odd * largest <= _FLOAT32_REACH * recipe.step


def _is_telling(recipe: Recipe) -> bool:
    """Whether each of its traits can show a fault, at a cost that is worth it."""
    rows, predictors = recipe.rows, recipe.predictors
    strength = dict(recipe.setting).get("prior_strength", 0)
    if rows * predictors > _MOST_CELLS and (rows, predictors) not in _HUGE:
        return False
    if strength * predictors > 13_000 or (strength > 50 and rows < 500):
        return False
    if recipe.earlier and strength > 100:
        return False
    if recipe.place == "all" and recipe.values[0] and recipe.density < 0.1:  # it holds no zeros
        return (
            recipe.contest == "open"
            and recipe.density > 0
            and recipe.values[0] < 0 <= recipe.values[1]
        )
    if recipe.values == _FINE[1] and recipe.contest not in PLANTED:
        return False  # rounding shows only where few rows decide
    if recipe.contest in PLANTED:
        return recipe.contest != "twins" or predictors > 2
    is_plain = recipe.contest == "open" or (recipe.place == "all" and recipe.density >= 0.5)
    return is_plain and recipe.density > 0 and rows <= 5001


def random_recipe(
    target: str, options: Collection[str], limits: Limits, rng: np.random.Generator
) -> Recipe:
    """One of any size, which needs no other ``options`` than these."""

    def between(low: int, high: int) -> int:  # as often tens as hundreds
        return int(np.exp(rng.uniform(np.log(low), np.log(max(low, high) + 1))))

    rows = between(limits.min_rows, min(limits.max_rows, max(5000, 4 * limits.min_rows)))
    predictors = between(2, min(limits.max_predictors, 80, 60_000 // rows))
    while True:
        fields = {field: each[rng.integers(len(each))] for field, each in _levels(target).items()}
        recipe = Recipe(target, rows, predictors, **fields, seed=int(rng.integers(2**31)))
        if rng.random() < 0.5 or dict(recipe.setting).get("prior_strength", 0) > 50:
            recipe = replace(recipe, setting=())
        needs = {*dict(recipe.setting), *["bounds"] * recipe.needs_bounds}
        if needs <= set(options) and is_fair(recipe, limits):
            return recipe
