"""Which of an answer's numbers stands for which of the solution's."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from ab_pymc.errors import InputError
from ab_pymc.inference.external import Layout
from ab_pymc.wording import quoted

# A variable's name, and a place among its elements laid end to end.
type Element = tuple[str, int]
# For each of the solution's variables that the answer has, the answer's elements in our order.
type Match = dict[str, list[Element]]
type Renamed = Mapping[str, str | Sequence[str]]


def matched(ours: Layout, theirs: Layout, renamed: Renamed) -> Match:
    """By ``renamed``, by the same name, or by scalars that are named after a vector's elements."""
    match = {name: _named(name, ours, theirs, given) for name, given in renamed.items()}
    # A model with a name puts that before each of its variables' names.
    plain = {name.rpartition("::")[2]: name for name in unused(theirs, match)}
    for name in [name for name in ours if name not in match]:
        own = plain.get(name.rpartition("::")[2])
        if own and size(theirs[own]) == size(ours[name]):
            match[name] = _in_our_order(own, theirs[own], ours[name])
    for name in [name for name in ours if name not in match]:
        if scalars := _named_after(name, ours[name], unused(theirs, match)):
            match[name] = [(each, 0) for each in scalars]
    for name, axes in unused(theirs, match).items():
        scalars = _named_after(name, axes, {n: x for n, x in ours.items() if n not in match})
        match |= {each: [(name, at)] for at, each in enumerate(scalars)}
    return {name: match[name] for name in ours if name in match}


def unused(theirs: Layout, match: Match) -> Layout:
    used = {name for elements in match.values() for name, _ in elements}
    return {name: axes for name, axes in theirs.items() if name not in used}


def size(axes: Sequence[Sequence[Any]]) -> int:
    return math.prod(map(len, axes))


def in_order(ours: Layout, theirs: Layout) -> dict[str, str | list[str]]:
    """The renaming that pairs the elements off as they come, if there are as many on each side."""
    if sum(map(size, ours.values())) != sum(map(size, theirs.values())):
        return {}
    if list(map(size, ours.values())) == list(map(size, theirs.values())):
        return dict(zip(ours, theirs, strict=True))
    labels = (label for name, axes in theirs.items() for label in _labels(name, axes))
    return {
        n: [next(labels) for _ in range(size(x))] if x else next(labels) for n, x in ours.items()
    }


def _labels(name: str, axes: Sequence[Sequence[Any]]) -> list[str]:
    return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*axes)]


def _named(name: str, ours: Layout, theirs: Layout, given: str | Sequence[str]) -> list[Element]:
    """The elements that the user names: whole variables, or single ones such as ``"beta[0]"``."""
    single: dict[str, Element] = {}
    for own, axes in theirs.items():
        for labels in (_labels(own, [range(len(axis)) for axis in axes]), _labels(own, axes)):
            single |= {label: (own, at) for at, label in enumerate(labels)}
    elements = []
    for each in [given] if isinstance(given, str) else given:
        if each not in theirs and each not in single:
            raise InputError(f"Your answer has no {each!r}, only {quoted(theirs, 12)}.")
        whole = each in theirs
        elements += _in_our_order(each, theirs[each], ours[name]) if whole else [single[each]]
    if len(elements) != size(ours[name]):
        raise InputError(
            f"The size of {name!r} must be {size(ours[name])}, and {given!r} has {len(elements)}."
        )
    return elements


def _in_our_order(
    name: str, theirs: Sequence[Sequence[Any]], ours: Sequence[Sequence[Any]]
) -> list[Element]:
    """An axis goes by its labels if they are ours, and otherwise by position."""
    own = [list(map(str, axis)) for axis in theirs if len(axis) > 1]
    wanted = [list(map(str, axis)) for axis in ours if len(axis) > 1]
    places = np.arange(size(theirs)).reshape([len(axis) for axis in own])
    if len(own) == 2 and len(wanted) == 2:
        by_label = [set(x) for x in own[::-1]] == [set(x) for x in wanted]
        by_size = [len(x) for x in own[::-1]] == [len(x) for x in wanted]
        if (by_label and set(own[0]) != set(own[1])) or (by_size and len(own[0]) != len(own[1])):
            own, places = own[::-1], places.T
    for axis, (labels, order) in enumerate(zip(own, wanted, strict=False)):
        if sorted(labels) == sorted(order):
            places = places.take([labels.index(label) for label in order], axis)
    return [(name, int(at)) for at in places.ravel()]


def _named_after(name: str, axes: Sequence[Sequence[Any]], others: Layout) -> list[str]:
    """The scalars among ``others`` that spell out a vector, as beta_0 and beta_1 do."""
    scalars = {_letters(each): each for each, own in others.items() if size(own) == 1}
    for spelling in _spellings(name, axes[0]) if len(axes) == 1 else ():
        if all(_letters(each) in scalars for each in spelling):
            return [scalars[_letters(each)] for each in spelling]
    return []


def _spellings(name: str, labels: Collection[Any]) -> Iterator[list[str]]:
    yield [f"{name}{label}" for label in labels]
    yield [str(label) for label in labels]
    for first in (0, 1):
        yield [f"{name}{first + at}" for at in range(len(labels))]


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)
