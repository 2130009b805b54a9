"""The output options that ``compare`` and ``show`` share."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from ab_pymc.cli.common import (
    NOT_MET,
    check_option,
    details_option,
    draw_without_display,
    exit_unless,
    json_option,
    numbers_by_name,
    options,
    print_json,
    tell,
    was_typed,
)
from ab_pymc.errors import InputError
from ab_pymc.messages import collecting
from ab_pymc.progress import progress
from ab_pymc.wording import listed
from ab_pymc.writing import check_writable, expanded, write_text

if TYPE_CHECKING:
    from ab_pymc.agnostic.exact.closed_forms import Pair
    from ab_pymc.agnostic.findings import Findings
    from ab_pymc.agnostic.result import Comparison

# Known here, so that a file which cannot be written is found before matplotlib is even loaded.
PLOTS = (
    "prob_best",
    "risks",
    "ranks",
    "cost",
    "pair",
    "pairwise",
    "more",
    "prior_strength",
    "ess_ratio",
    "examples",
    "check",
)

document_options = options(
    click.option("--report", metavar="FILE.html", help="Write a self-contained report."),
    click.option(
        "--export",
        "exports",
        multiple=True,
        metavar="FILE",
        help="Write the summary as .csv, .md or .tex (repeat).",
    ),
)
output_options = options(
    check_option,
    details_option,
    json_option,
    click.option(
        "--top", type=click.IntRange(min=1), metavar="N", help="Show only the N likeliest best."
    ),
    click.option("--pair", type=(str, str), metavar="A B", help="Compare these two head to head."),
    click.option(
        "--rope",
        type=float,
        help="Differences up to this count as equivalent, for --pair or else the two leaders.",
    ),
    click.option(
        "--require", metavar="NAME", help="Exit 3 unless it is probably no worse than any other."
    ),
    click.option(
        "--accept",
        multiple=True,
        metavar="WARNING",
        help="Let --require be met beside the warning of this name (repeat).",
    ),
    click.option(
        "--margin",
        default=0.0,
        show_default=True,
        help="A shortfall from the best up to this does not count. In the table's units.",
    ),
    click.option(
        "--costs",
        metavar="COSTS",
        help="Find the cheapest within --margin of the best, from a list such as a=9,b=3, or from "
        "a file of names and costs.",
    ),
    click.option(
        "--probability", type=float, help="What --require and --more ask for.  [default: 0.95]"
    ),
    click.option(
        "--more",
        type=click.IntRange(min=1),
        metavar="N",
        help="Show the chance that up to N more examples would settle the best, or --pair.",
    ),
    document_options,
    click.option("--plots", metavar="FOLDER", help="Write every plot into this folder."),
    click.option(
        "--plot-format",
        type=click.Choice(["png", "svg", "pdf"]),
        default="png",
        show_default=True,
        help="The format of --plots.",
    ),
    click.option(
        "--titles/--no-titles",
        default=None,
        help="Whether --plots have their titles and notes, which otherwise go to captions.txt. By "
        "default only PDF goes without.",
    ),
)


@dataclass(frozen=True)
class Outputs:
    """What the user asked to be given."""

    check: bool
    as_json: bool
    top: int | None
    pair: tuple[str, str] | None
    rope: float | None
    report: str | None
    exports: tuple[str, ...]
    plots: str | None
    plot_format: str
    titles: bool | None
    details: bool
    require: str | None
    accept: tuple[str, ...]
    margin: float
    costs: str | None
    probability: float | None
    more: int | None
    by: bool

    @classmethod
    def take(cls, options: dict[str, Any], by: bool = False) -> Self:
        """Remove the keys of ``output_options`` from a command's arguments."""
        own = (field.name for field in fields(cls) if field.name != "by")
        return cls(**{name: options.pop(name) for name in own}, by=by)

    def check_paths(self, inputs: Iterable[str], save: str | None = None) -> None:
        """Refuse, before any long work, whatever could not be written."""
        if "" in (save, self.report, self.plots):
            raise InputError("The name of an output is empty. Give a name, or leave its flag out.")
        paths = documents(self.report, self.exports)
        if self.plots:
            _make_folder(expanded(self.plots))
        check_writable(
            [save, *paths, *self._plot_paths().values(), self._captions],
            [*inputs, *self._cost_files],
        )

    def check_names(self, names: Sequence[str]) -> None:
        """Refuse, before any long work, a pair or a gate that could not be judged."""
        from ab_pymc import arguments

        arguments.number("--rope", self.rope or 0, at_least=0)
        arguments.number("--margin", self.margin, at_least=0)
        self._paid(names)
        if self.accept and self.require is None:
            raise InputError("--accept belongs with --require. Give that too.")
        if self.probability is not None:
            if self.require is None and self.more is None:
                raise InputError("--probability needs --require or --more. Give one of them.")
            if 1 < self.probability <= 100:
                raise InputError(
                    f"--probability is at most 1. Did you mean {self.probability / 100:g}?"
                )
            arguments.number("--probability", self.probability, above=0, below=1)
        asked = [("--pair", name) for name in self.pair or ()]
        for flag, name in asked + [("--require", self.require)] * (self.require is not None):
            if name not in names:
                known = listed([repr(known) for known in names], most=10)
                raise InputError(f"{flag} names {name!r}, but the predictors are {known}.")
        if self.pair and self.pair[0] == self.pair[1]:
            raise InputError(f"--pair names {self.pair[0]!r} twice. Give two different predictors.")

    def give(self, result: Comparison, command: str, progressbar: bool) -> None:
        """Check the result, write the files, print, and exit as the check and gate say."""
        from ab_pymc.agnostic.description import LEVEL
        from ab_pymc.agnostic.findings import Findings
        from ab_pymc.agnostic.margins import checked_width, gate
        from ab_pymc.agnostic.result import run_of
        from ab_pymc.render.blocks import print_blocks

        run, sure = run_of(result), self.probability or LEVEL
        with collecting() as said:
            pair, more = self._pair(result), None
            required = None if self.require is None else gate(run, self.require, self.margin, sure)
            margin = checked_width(run.problem, "margin", self.margin)
            if self.more:
                names = pair.names if pair else ()
                more = result.more_examples(*names, most=self.more, probability=sure, margin=margin)
            check = result.check(progressbar=progressbar) if self.check else None
            parts = {name: run_of(x) for name, x in result.by().items()} if self.by else None
        run = run.saying(said.warnings)
        required = required and required.beside(run.warnings, self.accept)
        asked = required, more, parts, self._paid(run.names)
        findings = Findings(run, check, pair, self.top, command, margin, *asked)
        # Files come first, so that a closed pipe cannot lose them; nor can they lose the answer.
        try:
            self._write(findings, progressbar)
        finally:
            if self.as_json:
                print_json(findings.json())
            else:
                print_blocks(findings.blocks(self.details))
        exit_unless(check is None or check.passed)
        if required is not None and not required.met:
            raise click.exceptions.Exit(NOT_MET)

    @property
    def _cost_files(self) -> list[str]:
        is_file = self.costs is not None and ("=" not in self.costs or os.path.isfile(self.costs))  # noqa: PTH113
        return [self.costs or ""] * is_file

    @cached_property
    def _costs(self) -> Any:
        """By name, or as a table. That is read once, since a pipe can be read only once."""
        from ab_pymc.io.frames import read_frame
        from ab_pymc.io.source import Format

        if not self._cost_files:
            return numbers_by_name(self.costs or "", "predictor in --costs, as a=9,b=3")
        return read_frame(self._cost_files[0], Format(header=False))

    def _paid(self, names: Sequence[str]) -> Any:
        from ab_pymc.agnostic.margins import checked_costs
        from ab_pymc.io.costs import costs_in
        from ab_pymc.io.source import naming

        if not self._cost_files:
            return None if self.costs is None else checked_costs(names, self._costs)
        table = self._costs
        with naming(self._cost_files[0]):
            return checked_costs(names, costs_in(table, names))

    def _pair(self, result: Comparison) -> Pair | None:
        if self.pair is None and self.rope is None:
            return None
        first, second = self.pair or result.best_set(1)[:2]
        return result.pair(first, second, self.rope or 0.0)

    def _plot_paths(self) -> dict[str, Path]:
        is_drawn = {"check": self.check, "cost": self.costs is not None}
        names = [name for name in PLOTS if self.plots and is_drawn.get(name, True)]
        return {name: Path(self.plots or "", f"{name}.{self.plot_format}") for name in names}

    @property
    def _captions(self) -> Path | None:
        """Where the plots' words go, if not on them."""
        has_titles = self.plot_format != "pdf" if self.titles is None else self.titles
        return None if has_titles or not self.plots else Path(self.plots, "captions.txt")

    def _write(self, findings: Findings, progressbar: bool) -> None:
        from ab_pymc.render.documents import is_report

        paths = documents(self.report, self.exports)
        draws = bool(self.plots) or any(map(is_report, paths))
        if draws:
            draw_without_display()
        with progress("Drawing the plots", None, progressbar and draws):
            for path in paths:
                findings.write(path)
            if self.plots:
                self._write_plots(findings)
        if written := [*paths, *filter(None, [self.plots])]:
            tell("Wrote", ", ".join(written))

    def _write_plots(self, findings: Findings) -> None:
        from ab_pymc.render.figures import save_figure, without_titles

        captions = []
        for name, path in self._plot_paths().items():
            if (figure := findings.figures.get(name)) is not None:  # a function is too slow to vary
                save_figure(without_titles(figure) if self._captions else figure, path)
                captions.append(f"{path.name}: {figure.get_label()}\n")
        if self._captions:
            write_text("\n".join(captions), self._captions)


def documents(report: str | None, exports: Sequence[str]) -> list[str]:
    """The files that ``document_options`` name, if each has a format."""
    from ab_pymc.render.documents import is_report

    if report is not None and Path(report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so {report} must end in .html.")
    for path in exports:
        is_report(path)
    return [*exports, *filter(None, [report])]


def typed_command(**filled_in: Any) -> str:
    """The running command as it was given, with values that it left to chance filled in."""
    context = click.get_current_context()
    words, files = [], []
    for parameter in context.command.params:
        name = parameter.name or ""
        if not (was_typed(name) or name in filled_in):
            continue
        value = filled_in.get(name, context.params[name])
        if name == "strata_weights" and not isinstance(value, str):
            value = ",".join(f"{label}={weight:.17g}" for label, weight in value.items())
        if not isinstance(parameter, click.Option):
            files += _words(value)
        elif parameter.is_flag:
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        else:
            for each in value if parameter.multiple else [value]:
                words += [parameter.opts[0], *_words(each)]
    dashed = any(file.startswith("-") and file != "-" for file in files)
    rest = [*words, "--", *files] if dashed else [*files, *words]
    return shlex.join(["ab-pymc", context.info_name or "", *rest])


def _words(value: Any) -> list[str]:
    return [str(part) for part in (value if isinstance(value, tuple) else [value])]


def _make_folder(folder: Path) -> None:
    """Make it if need be, and take it away again if the command leaves it empty."""

    def remove_if_empty() -> None:
        with suppress(OSError):
            folder.rmdir()

    if folder.is_dir():
        return
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another for --plots."
        ) from error
    click.get_current_context().call_on_close(remove_if_empty)
