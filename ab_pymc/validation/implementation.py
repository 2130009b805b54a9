"""What is asked of an implementation, and the one kind that needs no protocol: a function."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ab_pymc.errors import InputError

# A case that needs one of these runs only if the implementation takes it.
OPTIONS = ("ess_ratio", "prior_strength", "bounds", "groups", "prior", "cost")


class CaseError(Exception):
    """The implementation gave no usable reply. ``fatal`` ones would recur on every later case."""

    def __init__(self, reason: str, *, fatal: bool = False) -> None:
        super().__init__(reason)
        self.fatal = fatal


@dataclass(frozen=True, eq=False)
class Request:
    """One call. A function gets ``given`` by position and ``named`` by keyword.

    It gets copies, unless the arrays' own layout or identity is what is tested (``as_is``).
    """

    target: str
    given: Mapping[str, Any]
    named: Mapping[str, Any] = field(default_factory=dict)
    as_is: bool = False


class Implementation(Protocol):
    """Anyone's code. ``options`` are those of OPTIONS that it takes."""

    options: Collection[str]

    def replies(self, requests: Sequence[Request]) -> Iterator[Any]:
        """A reply for each request, in order. Raises a CaseError if there is none."""


class Function:
    """An implementation in Python, which takes ``given`` and ``needed``, and perhaps more."""

    def __init__(
        self, fn: Callable[..., Any], given: Sequence[str], needed: Sequence[str], hint: str = ""
    ) -> None:
        call = f"fn({', '.join([*given, *(f'{name}=' for name in needed)])})"
        if not callable(fn):
            raise InputError(f"fn must be a function {call}, not {fn!r:.60}.")
        self._fn, self.changed_its_input = fn, False
        self.options: Collection[str] = ()
        self._unwanted: Collection[str] = ()
        try:
            signature = inspect.signature(fn)
        except (TypeError, ValueError):  # compiled functions may have no signature
            return
        by_keyword = list(signature.parameters)[len(given) :]
        self.options = [option for option in OPTIONS if option in by_keyword]
        offered = [name for name in ("draws", "seed") if name in by_keyword or name in needed]
        self._unwanted = {"draws", "seed"}.difference(offered)
        try:
            signature.bind(*given, **dict.fromkeys(offered if "losses" in given else ()))
        except TypeError as error:
            raise InputError(
                f"fn is called as {call}, but it takes {signature}: {error}. Wrap it in a function "
                f"with those names, and give any further argument a default. {hint}".strip()
            ) from None

    def replies(self, requests: Sequence[Request]) -> Iterator[Any]:
        for request in requests:
            named = {k: v for k, v in request.named.items() if k not in self._unwanted}
            ours = list(request.given.values())
            given, named = (ours, named) if request.as_is else deepcopy((ours, named))
            try:
                reply = self._fn(*given, **named)
            except (Exception, SystemExit) as error:  # it is anyone's code
                raise CaseError(f"it raised {type(error).__name__}: {error!s:.300}") from error
            self.changed_its_input |= not all(map(_is_same, ours, given))
            yield reply


def _is_same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(_is_same(ours[k], theirs[k]) for k in ours)
    return bool(np.array_equal(ours, theirs))
