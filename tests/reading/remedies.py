"""Reading a refusal as its user does: for each question, the options that are offered."""

import re
from itertools import product

import pytest

from ab_pymc import InputError


def offered(message):
    """For each question, the text of each remedy."""
    parts = (re.findall(r"(?m)^    (.+?) *  # ", part) for part in str(message).split("\n\n"))
    return list(filter(None, parts))


def answers(message):
    """Every way to answer all the questions, as keyword arguments. Lists of one option join."""
    for remedies in product(*offered(message)):
        chosen = {}
        for remedy in remedies:
            for name, value in eval(f"dict({remedy})").items():
                joins = name in ("ignore", "predictors", "algorithms")
                chosen[name] = [*chosen.get(name, []), *value] if joins else value
        yield chosen


def refusal(call, *arguments, **options):
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)
