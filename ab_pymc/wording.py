"""Small pieces of English for messages."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,418 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Names in a sentence: "a, b and c", or "a, b and 7 more"."""
    shown = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else list(names)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a name cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in text
    )


def quoted(names: Iterable[Any], most: int = 5) -> str:
    """Names in a sentence, each in quotes."""
    return listed([repr(str(name)[:80]) for name in names], most)
