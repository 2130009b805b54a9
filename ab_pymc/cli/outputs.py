"""The output options that ``compare`` and ``show`` share."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click
from click.core import ParameterSource

from ab_pymc.cli.common import check_option, exit_unless, json_option, options, print_json, tell
from ab_pymc.errors import InputError
from ab_pymc.progress import progress

if TYPE_CHECKING:
    from ab_pymc.agnostic.closed_forms import Pair
    from ab_pymc.agnostic.result import Comparison
    from ab_pymc.io.findings import Findings

# Known here, so that a file which cannot be written is found before matplotlib is even loaded.
PLOTS = (
    "prob_best",
    "risks",
    "pair",
    "pairwise",
    "prior_strength",
    "ess_ratio",
    "examples",
    "check",
)

output_options = options(
    check_option,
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
    click.option("--report", metavar="FILE.html", help="Write a self-contained report."),
    click.option(
        "--export",
        "exports",
        multiple=True,
        metavar="FILE",
        help="Write the summary as .csv, .md or .tex (repeat).",
    ),
    click.option("--plots", metavar="FOLDER", help="Write every plot into this folder."),
    click.option(
        "--plot-format",
        type=click.Choice(["png", "svg", "pdf"]),
        default="png",
        show_default=True,
        help="The format of --plots.",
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

    @classmethod
    def take(cls, options: dict[str, Any]) -> Self:
        """Remove the keys of ``output_options`` from a command's arguments."""
        return cls(**{field.name: options.pop(field.name) for field in fields(cls)})

    def check_paths(self, inputs: Iterable[str], save: str | None = None) -> None:
        """Refuse, before any long work, whatever could not be written."""
        from ab_pymc.io.export import is_report
        from ab_pymc.writing import check_writable, expanded

        if "" in (save, self.report, self.plots):
            raise InputError("The name of an output is empty. Give a name, or leave its flag out.")
        if self.report and Path(self.report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report is a web page, so {self.report} must end in .html.")
        for path in self.exports:
            is_report(path)
        if self.plots:
            _make_folder(expanded(self.plots))
        outputs = [save, self.report, *self.exports, *self._plot_paths().values()]
        # As for the reader, a folder stands for the files in it.
        inputs = list(inputs)
        within = (file for path in inputs for file in expanded(path).rglob("*") if file.is_file())
        check_writable(outputs, [*inputs, *(within if any(outputs) else ())])

    def check_pair(self, names: Sequence[str]) -> None:
        """Refuse, before any long work, a pair that could not be compared."""
        from ab_pymc import arguments
        from ab_pymc.wording import listed

        arguments.number("--rope", self.rope or 0, at_least=0)
        for name in self.pair or ():
            if name not in names:
                known = listed([repr(known) for known in names], most=10)
                raise InputError(f"--pair names {name!r}, but the predictors are {known}.")
        if self.pair and self.pair[0] == self.pair[1]:
            raise InputError(f"--pair names {self.pair[0]!r} twice. Give two different predictors.")

    def give(self, result: Comparison, command: str, progressbar: bool) -> None:
        """Check the result, write the files, print, and exit with the check's status."""
        from ab_pymc.blocks import print_blocks
        from ab_pymc.io.findings import Findings

        check = result.check(progressbar=progressbar) if self.check else None
        findings = Findings(result, check, self._pair(result), self.top, command)
        # Files come first, so that a closed pipe cannot lose them; nor can they lose the answer.
        try:
            self._write(findings, progressbar)
        finally:
            if self.as_json:
                print_json(findings.json())
            else:
                print_blocks(findings.blocks())
        exit_unless(check is None or check.passed)

    def _pair(self, result: Comparison) -> Pair | None:
        if self.pair is None and self.rope is None:
            return None
        first, second = self.pair or result.best_set(1)[:2]
        return result.pair(first, second, self.rope or 0.0)

    def _plot_paths(self) -> dict[str, Path]:
        names = [name for name in PLOTS if self.plots and (self.check or name != "check")]
        return {name: Path(self.plots or "", f"{name}.{self.plot_format}") for name in names}

    def _write(self, findings: Findings, progressbar: bool) -> None:
        from ab_pymc.io.export import is_report, write

        paths = [*self.exports, *filter(None, [self.report])]
        draws = bool(self.plots) or any(map(is_report, paths))
        if draws:
            import matplotlib

            matplotlib.use("agg")  # files need no display, and a broken one must not matter
        with progress("Drawing the plots", None, progressbar and draws):
            for path in paths:
                write(findings, path)
            for name, picture in self._plot_paths().items():
                from ab_pymc.plots.figures import save_figure

                save_figure(findings.figures[name], picture)
        if written := [*paths, *filter(None, [self.plots])]:
            tell("Wrote", ", ".join(written))


def typed_command(**filled_in: Any) -> str:
    """The running command as it was given, with values that it left to chance filled in."""
    context = click.get_current_context()
    words, files = [], []
    for parameter in context.command.params:
        name = parameter.name or ""
        typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if not (typed or name in filled_in):
            continue
        value = filled_in.get(name, context.params[name])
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
