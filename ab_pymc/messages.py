"""What we tell the user besides the answer: notes, named warnings, and the questions of a refusal.

Any code may call :func:`note`, :func:`warn` or :func:`ask`. A public function opens
:func:`collecting` around its work, and keeps what was said on the table or result that it returns.
Code that reads input opens :func:`refusing`, so that one refusal raises all the open questions.
"""

import shlex
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ab_pymc.errors import DataWarning, InputError

# What a reading of the input means, and the options that choose it.
type Reading = tuple[str, Mapping[str, Any]]

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
_FLAGS = {"predictors": "predictor", "algorithms": "algorithm", "log_filter": "filter"}
_FLAGS |= {"random_seed": "seed"}
_OPPOSITES = {"higher_is_better": "--lower-is-better"}


@dataclass(frozen=True)
class _Question:
    """Something that the input leaves open, with each way to read it."""

    text: str
    readings: tuple[Reading, ...]

    def __str__(self) -> str:
        remedies = [(options(**chosen), meaning) for meaning, chosen in self.readings]
        width = max((len(remedy) for remedy, _ in remedies if len(remedy) <= 32), default=0)
        lines = (f"    {remedy:{width}}  # {meaning}" for remedy, meaning in remedies)
        return "\n".join([self.text, *lines])


@dataclass
class Messages:
    """What has been said so far."""

    notes: list[str] = field(default_factory=list)
    raised: list[tuple[str, str, type[Warning]]] = field(default_factory=list)

    @property
    def warnings(self) -> dict[str, str]:
        """The text of the warnings, by name."""
        return merged(*({name: text} for name, text, _ in self.raised))


_open: ContextVar[tuple[Messages, ...]] = ContextVar("messages", default=())
_asked: ContextVar[list[_Question] | None] = ContextVar("questions", default=None)


def note(text: str) -> None:
    """Say how the input was read."""
    for said in _open.get():
        if text not in said.notes:
            said.notes.append(text)


def warn(name: str, text: str, category: type[Warning] = DataWarning) -> None:
    """Warn of a limit of the answer. ``name`` is what a gate accepts it by."""
    if not _open.get():
        # At the caller's own line, however deep in the package the cause was found.
        inside = str(Path(__file__).parent), contextmanager.__code__.co_filename[:-1]
        warnings.warn(text, category, skip_file_prefixes=inside)
    elif (name, text, category) not in (raised := _open.get()[-1].raised):
        raised.append((name, text, category))


def ask(text: str, *readings: Reading) -> None:
    """Refuse input that has several readings, or none without an option.

    While refusing, this returns, and the caller goes on with its likeliest reading to find the
    other open questions.
    """
    question = _Question(text, readings)
    if (asked := _asked.get()) is None:
        raise InputError(str(question))
    if question not in asked:
        asked.append(question)


def is_refusing() -> bool:
    """Whether a question has been asked, so that the reading in hand will not be used."""
    return bool(_asked.get())


@contextmanager
def collecting() -> Iterator[Messages]:
    """Gather the notes and the warnings. If the block ends well, the warnings are then given."""
    said = Messages()
    token = _open.set((*_open.get(), said))
    try:
        yield said
    finally:
        _open.reset(token)
    for warning in said.raised:
        warn(*warning)


@contextmanager
def refusing(advice: str = "", takes: Collection[str] = ()) -> Iterator[bool]:
    """Refuse at the end if anything was asked. Inside another such block, leave that to it.

    It yields whether it is the outermost. ``advice`` says
    where the options go that the user's own call does not take.
    """
    if _asked.get() is not None:
        yield False
        return
    asked: list[_Question] = []
    token = _asked.set(asked)
    with collecting() as said:
        try:
            yield True
        except InputError:
            if not asked:  # otherwise it may only follow from the reading that we went on with
                raise
        finally:
            _asked.reset(token)
        if asked:
            offered = {name for each in asked for _, chosen in each.readings for name in chosen}
            needs_advice = offered - set(takes) and not on_command_line.get()
            raise InputError(_refusal(asked, said.notes, advice if needs_advice else ""))


def merged(*named: Mapping[str, str]) -> dict[str, str]:
    """Several sets of warnings as one. The texts of one name are joined."""
    texts: dict[str, dict[str, None]] = {}
    for name, text in (item for each in named for item in each.items()):
        texts.setdefault(name, {})[text] = None
    return {name: " ".join(own) for name, own in texts.items()}


def option(name: str, value: Any = ...) -> str:
    """An option as the interface in use spells it. With a value, it is ready to paste.

    >>> option("layout", "wide"), option("id_column")
    ("layout='wide'", 'id_column=')
    """
    if not on_command_line.get():
        return f"{name}=" if value is ... else f"{name}={value!r}"
    flag = "--" + _FLAGS.get(name, name.replace("_", "-"))
    if value is ... or value is True:
        return flag
    if value is False:
        return _OPPOSITES.get(name, f"--no-{flag[2:]}")
    if isinstance(value, tuple):
        return " ".join([flag, *map(str, value)])
    words = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(word))}" for word in words)


def options(**chosen: Any) -> str:
    """Several options, likewise."""
    between = " " if on_command_line.get() else ", "
    return between.join(option(name, value) for name, value in chosen.items())


def _refusal(questions: list[_Question], notes: list[str], advice: str) -> str:
    asked = list(map(str, questions))
    if len(asked) > 1:
        asked = [f"{number}. {text}" for number, text in enumerate(asked, 1)]
        asked.insert(0, f"There are {len(asked)} open questions. Answer them all at once.")
    read = f"Read, on the likeliest answers: {' '.join(notes)}" if notes else ""
    return "\n\n".join(filter(None, [*asked, advice, read]))
