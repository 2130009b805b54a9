"""``ab-pymc integrate``, and the PyMC model in a Python file that it and ``check`` take."""

import re
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ab_pymc.cli.common import json_option, print_json, progress_option, seed_option
from ab_pymc.errors import InputError
from ab_pymc.wording import listed

MODEL_FILE = re.compile(r"(?i)(.*\.py)(?::(\w+))?")


@click.command("integrate", short_help="The posterior of a small PyMC model, without MCMC.")
@click.argument("file", metavar="MODEL.py")
@click.option(
    "--var-name", "var_names", multiple=True, metavar="NAME", help="A deterministic to include."
)
@seed_option
@progress_option
@json_option
def command(
    file: str, var_names: tuple[str, ...], random_seed: int | None, progressbar: bool, as_json: bool
) -> None:
    """Find the posterior of the PyMC model in MODEL.py by importance sampling.

    The file is run, except for what is under `if __name__ == "__main__"`. If it makes several
    models, or has a function that returns one, name that as MODEL.py:NAME.
    """
    model = read_model(file)
    from ab_pymc.inference.integration import integrate
    from ab_pymc.progress import progress
    from ab_pymc.render.blocks import print_blocks

    with progress("Integrating", None, progressbar):
        answer = integrate(model, random_seed, var_names=var_names or None)
    if as_json:
        tables = {"summary": answer.summary(), "errors": answer.errors()}
        others = ("log_evidence", "log_evidence_error", "notes", "seed")
        content = {name: table.to_dict("index") for name, table in tables.items()}
        print_json(content | {name: getattr(answer, name) for name in others})
    else:
        print_blocks(answer._blocks())


def read_model(argument: str) -> Any:
    """Run the file, as ``python`` would, and take its model."""
    if not (match := MODEL_FILE.fullmatch(argument)) or not Path(match[1]).is_file():
        raise InputError(f"There is no Python file {argument}. Give one that makes a pm.Model.")
    import pymc as pm

    (file, name), before = match.groups(), (sys.path, sys.argv)
    sys.path, sys.argv = [str(Path(file).resolve().parent), *sys.path], [file]
    try:
        with redirect_stdout(sys.stderr):  # which keeps standard output for the result
            made = runpy.run_path(file)
            if callable(made.get(name)):
                made[name] = made[name]()
    except (Exception, SystemExit) as error:
        raise InputError(f"{argument} stopped with {type(error).__name__}: {error}") from error
    finally:
        sys.path, sys.argv = before
    models = {n: x for n, x in made.items() if isinstance(x, pm.Model) and x.parent is None}
    if name in models or (not name and len(set(map(id, models.values()))) == 1):
        return models[name or next(iter(models))]
    if models:
        raise InputError(
            f"Say which model is meant, as one of {listed([f'{file}:{n}' for n in models])}."
        )
    raise InputError(
        f"{argument} gives no pm.Model. Write `with pm.Model() as model:` at the top level of the "
        f"file, or name a function that returns one, as {file}:NAME."
    )
