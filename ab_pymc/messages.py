"""What we tell the user besides the answer: notes, named warnings, and the questions of a refusal.

Any code may call :func:`note`, :func:`warn` or :func:`ask`. A public function opens
:func:`collecting` around its work, and keeps what was said on the table or result that it returns.
"""

import shlex
import warnings
from collections.abc import Iterator, Mapping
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
class Question:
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
    questions: list[Question] = field(default_factory=list)
    raised: list[tuple[str, str, type[Warning]]] = field(default_factory=list)

    @property
    def warnings(self) -> dict[str, str]:
        """The text of the warnings, by name."""
        return merged(*({name: text} for name, text, _ in self.raised))


_open: ContextVar[Messages | None] = ContextVar("messages", default=None)


def note(text: str) -> None:
    """Say how the input was read."""
    if (said := _open.get()) is not None and text not in said.notes:
        said.notes.append(text)


def warn(name: str, text: str, category: type[Warning] = DataWarning) -> None:
    """Warn of a limit of the answer. ``name`` is what a gate accepts it by."""
    if (said := _open.get()) is None:
        # At the caller's own line, however deep in the package the cause was found.
        inside = str(Path(__file__).parent), contextmanager.__code__.co_filename[:-1]
        warnings.warn(text, category, skip_file_prefixes=inside)
    elif (name, text, category) not in said.raised:
        said.raised.append((name, text, category))


def ask(text: str, *readings: Reading) -> None:
    """Refuse input that has several readings, or none without an option.

    While collecting, this returns, and the caller goes on with its likeliest reading. That finds
    the other open questions, so that one refusal raises them all.
    """
    question = Question(text, readings)
    if (said := _open.get()) is None:
        raise InputError(str(question))
    if question not in said.questions:
        said.questions.append(question)


@contextmanager
def collecting(advice: str = "") -> Iterator[Messages]:
    """Gather what is said. At the end, refuse if anything was asked, or else give the warnings.

    ``advice`` ends a refusal, to say where its options go.
    """
    said = Messages()
    token = _open.set(said)
    try:
        yield said
    except InputError:
        if not said.questions:  # otherwise it may only follow from the reading that we went on with
            raise
    finally:
        _open.reset(token)
    if said.questions:
        raise InputError(_refusal(said, advice))
    for warning in said.raised:
        warn(*warning)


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


def _refusal(said: Messages, advice: str) -> str:
    asked = list(map(str, said.questions))
    if len(asked) > 1:
        asked = [f"{number}. {text}" for number, text in enumerate(asked, 1)]
        asked.insert(0, f"The input leaves {len(asked)} questions open. Answer them all at once.")
    read = f"Read so far: {' '.join(said.notes)}" if said.notes else ""
    return "\n\n".join(filter(None, [*asked, advice, read]))
