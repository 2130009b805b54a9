"""What users can see of the package, as plain data that two releases can be compared by."""

import inspect
import json
import shlex
import sys
from dataclasses import fields, is_dataclass
from importlib import import_module

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner

import ab_pymc as ab
from ab_pymc.cli import main

PACKAGES = ["algorithms", "classical", "conjugate", "ensemble", "examples", "laboratory", "plots"]
FOLDS = "fold,a,b,c\n1,10,13,15\n2,12,12,14\n3,8,12,16\n4,11,15,13\n"
TUTORIAL = "f1,f2\n0,0\n0,1\n1,0\n0,0\n1,1\n0,1\n"
CONSTANT_ANSWER = """
import json, sys
for line in sys.stdin:
    print(json.dumps({"prob_best": [0.5, 0.5]}))
"""
# Each command that prints JSON, and its standard input.
COMMANDS = {
    "compare": ("compare - --lower-is-better --pair f1 f2 --seed 0", TUTORIAL),
    "algorithms": ("algorithms - --lower-is-better --seed 0", FOLDS),
    "conjugate": ("conjugate beta-binomial --successes 7 --trials 10 --seed 0", None),
    "calibrate": ("calibrate --method direct --simulations 20 --seed 0", None),
    "validate": ("validate --max-predictors 2 --calls 10 --command", None),
}


def signatures():
    """The parameters of every public function, class and method, by name."""
    found = {}
    for package in [ab, *(import_module(f"ab_pymc.{name}") for name in PACKAGES)]:
        for name in package.__all__:
            found |= members(f"{package.__name__}.{name}", getattr(package, name))
    return found


def members(name, thing):
    is_shown = hasattr(thing, "_repr_html_") and is_dataclass(thing)
    is_result = is_shown and not hasattr(thing, "get_params")  # only we construct these
    found = {name: [] if is_result else parameters(thing)}
    if inspect.isclass(thing) and not issubclass(thing, BaseException):
        own = [base for base in thing.__mro__ if base.__module__.startswith("ab_pymc")]
        names = {member for base in own for member in vars(base)}
        names |= {field.name for field in fields(thing)} if is_dataclass(thing) else set()
        for member in sorted(names):
            # scikit-learn adds the set_*_request methods, and they change with its version.
            if not member.startswith("_") and not member.endswith("_request"):
                found[f"{name}.{member}"] = parameters(getattr(thing, member, None))
    return found


def parameters(thing):
    """Each parameter as "name kind default". Classes that only we construct have none."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, BaseException)):
        return []
    given = inspect.signature(thing).parameters.values()
    if any(each.name.startswith("_") and each.default is each.empty for each in given):
        return []
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in given
        if not each.name.startswith("_")
    ]


def flags(command=main, name="ab-pymc"):
    """Each command's flags and arguments, with their defaults and choices."""
    context, found = click.Context(command), {}
    for each in command.params:
        default = each.to_info_dict()["default"]
        for spelling in (*each.opts, *each.secondary_opts):
            found[f"{name} {spelling}"] = {
                "takes": [each.nargs, each.multiple, bool(getattr(each, "is_flag", False))],
                "required": each.required,
                "default": default if isinstance(default, str | int | float) else None,
                "choices": list(getattr(each.type, "choices", [])),
            }
    for sub in command.list_commands(context) if isinstance(command, click.Group) else []:
        found |= flags(command.get_command(context, sub), f"{name} {sub}")
    return found


def json_keys(command):
    """Every path of keys in what the command prints."""
    line, stdin = COMMANDS[command]
    words = shlex.split(line)
    if command == "validate":
        words.append(shlex.join([sys.executable, "-c", CONSTANT_ANSWER]))
    outcome = CliRunner().invoke(main, [*words, "--json"], stdin, catch_exceptions=False)
    return sorted(set(paths(json.loads(outcome.stdout))))


def paths(value, above=""):
    if isinstance(value, dict):
        for key, item in value.items():
            key = "NAME" if above in ("cases/", "not_tested/") else key  # the cases may be renamed
            yield above + key
            yield from paths(item, f"{above}{key}/")
    elif isinstance(value, list):
        for item in value:
            yield from paths(item, above)


def answers(thing):
    """The numbers that a stored object gives, by question."""
    if isinstance(thing, ab.Comparison):
        first, second = thing.table.names[:2]
        asked = {
            "summary": thing.summary(),
            "pairwise": thing.pairwise(0.01),
            "pair": thing.pair(first, second).first,
            "table": thing.table.values,
            "groups": thing.table.groups,
            "settings": thing.settings,
            "notes": thing.notes,
            "groups of idata": sorted(thing.idata.children),
            "diagnostics": thing.diagnostics and thing.diagnostics.table,
        }
    elif hasattr(thing, "weights_"):
        rows = np.linspace(-2, 2, 12).reshape(6, 2)
        predict = getattr(thing, "predict_proba", thing.predict)
        asked = {"weights": thing.weights_, "predictions": predict(rows)} | answers(thing.result_)
    elif isinstance(thing, ab.algorithms.AlgorithmComparison):
        last = thing.pair(*thing.summary().index[-2:])
        asked = {"summary": thing.summary(), "pairwise": thing.pairwise(), "pair": last.first}
    elif isinstance(thing, ab.algorithms.Result):
        asked = {"answer": [thing.first, thing.equivalent, thing.second]}
        asked |= {"summary": thing.summary()} if hasattr(thing, "summary") else {}
    elif isinstance(thing, ab.Table):
        asked = {"values": thing.to_frame(), "names": thing.names}
    elif isinstance(thing, ab.Check | ab.Calibration | ab.Validation):
        asked = {"passed": thing.passed, "table": thing.table.select_dtypes("number")}
    elif isinstance(thing, ab.laboratory.Experiment | ab.Outlook):
        asked = {"table": thing.table}
    elif isinstance(thing, ab.laboratory.Study):
        asked = {"table": thing.table[["largest_gap", "ess_bulk"]].astype(float)}
    elif isinstance(thing, ab.BestInClass):
        asked = {
            "summary": thing.summary(),
            "draws": thing.idata["posterior"]["theta"].to_numpy()[0, 0],
        }
    elif isinstance(thing, ab.algorithms.FoldScores):
        asked = {"names": thing.names, "values": thing.values}
    else:
        asked = {"text": repr(thing)}
    return json.loads(json.dumps(asked, default=plain))


def plain(value):
    return (value.to_numpy() if isinstance(value, pd.Series | pd.DataFrame) else value).tolist()
