"""Many runs of the laboratory, and how well each diagnostic told the wrong ones from the right."""

from __future__ import annotations

import uuid
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from ab_pymc import arguments
from ab_pymc.arguments import Floats, Seed
from ab_pymc.errors import InputError
from ab_pymc.inference import samplers
from ab_pymc.inference.diagnostics import MAX_R_HAT, MIN_ESS
from ab_pymc.inference.modelling import PYMC_LOCK
from ab_pymc.inference.sampling import CHAINS, Sampling
from ab_pymc.laboratory.catalogue import as_target
from ab_pymc.laboratory.experiment import DRAWS, Bench, Experiment
from ab_pymc.laboratory.target import Target, quantities_of
from ab_pymc.messages import warn
from ab_pymc.parallel import results_of
from ab_pymc.progress import progress
from ab_pymc.render.blocks import Block, Displayed, Grid, Paragraph
from ab_pymc.wording import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

THRESHOLDS = {
    "r_hat_classic": MAX_R_HAT,
    "r_hat_split": MAX_R_HAT,
    "r_hat_rank": MAX_R_HAT,
    "ess_bulk": MIN_ESS,
    "ess_tail": MIN_ESS,
    "divergences": 0,
    "bfmi": 0.3,
}
_LOW_IS_BAD = ("ess_bulk", "ess_tail", "bfmi")
_OUTCOMES = ["failure", "wrong", "largest_gap", "covered", *THRESHOLDS]
_ANSWERS = ["answer", "estimate", "mcse", "exact", "error", "gap"]
_BATCH = 5  # runs that travel to a worker together

# In each process, what was last compiled, under the key of its study and its settings.
_benches: dict[Hashable, Bench | Exception] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Study(Displayed):
    """What :func:`study` found.

    Attributes
    ----------
    table
        A row a run: the grid's settings, the ``replication``, and the ``seed`` with which
        :func:`run` repeats it. Then its ``failure``, if it crashed; whether it was ``wrong``; its
        ``largest_gap``; the share of its answers that were ``covered`` by two claimed errors; and
        the worst value of each diagnostic, which is NaN where the sampler has none.
    answers
        A row for each run and answer, with the columns of :attr:`Experiment.table`.
    target, sampler, grid, random_seed
        The names of what was run and of the settings that varied, and the seed.
    """

    table: pd.DataFrame
    answers: pd.DataFrame
    target: str
    sampler: str
    grid: tuple[str, ...]
    random_seed: int

    def scorecard(self, **thresholds: float) -> pd.DataFrame:
        """How often each diagnostic raised an alarm, in the wrong runs and in the right ones.

        There is a row for each setting and diagnostic, and one for ``"any"`` of them. Give other
        thresholds by name, as ``r_hat_rank=1.05``. A share of no runs is NaN.
        """
        for name, value in thresholds.items():
            arguments.number(arguments.choice("a threshold's name", name, THRESHOLDS), value)
        limits, rows = THRESHOLDS | thresholds, []
        for setting, runs in self._by_setting(self._finished):
            alarms = {name: _alarms(runs, name, limit) for name, limit in limits.items()}
            alarms["any"] = pd.DataFrame(alarms).max(axis=1)
            for name, raised in alarms.items():
                about = {"diagnostic": name, "threshold": limits.get(name, np.nan)}
                rows.append(setting | about | _rates(raised, runs["wrong"]))
        columns = ["diagnostic", "threshold", *_rates(pd.Series(), pd.Series())]
        return pd.DataFrame(rows, columns=[*self.grid, *columns])

    def curve(self, diagnostic: str) -> pd.DataFrame:
        """The same shares for one diagnostic at every threshold, over all the runs together."""
        runs, name = self._finished, arguments.choice("diagnostic", diagnostic, THRESHOLDS)
        limits = np.unique([-np.inf, *runs[name].dropna(), np.inf])
        rates = [_rates(_alarms(runs, name, limit), runs["wrong"]) for limit in limits]
        return pd.DataFrame(rates, pd.Index(limits, name="threshold"))

    def coverage(self) -> pd.DataFrame:
        """For each setting and answer, the share of runs whose error was ``covered`` by two MCSE.

        An honest MCSE gives 0.95. ``spread`` is the root mean square of error over MCSE, due 1.
        """
        answers = self.answers.assign(
            covered=_covered(self.answers),
            ratio=(self.answers["error"] / self.answers["mcse"]) ** 2,
        )
        groups = answers.groupby([*self.grid, "answer"], sort=False, dropna=False)
        found = groups.agg(runs=("covered", "size"), covered=("covered", "mean"))
        return found.assign(spread=np.sqrt(groups["ratio"].mean())).reset_index()

    def plot(self, kind: str = "errors") -> Figure:
        """Draw ``"errors"`` against each diagnostic, their ``"alarms"``, or ``"coverage"``."""
        from ab_pymc.render.check_figures import study_alarms, study_coverage, study_errors

        if self._finished.empty:
            raise InputError("Every run failed, so there is nothing to draw. See table['failure'].")
        title = f"{self.target}, by {self.sampler}: {len(self.table):,} runs"
        if arguments.choice("kind", kind, ("errors", "alarms", "coverage")) == "errors":
            return study_errors(self._finished, THRESHOLDS, title)
        if kind == "coverage":
            parts = self._by_setting(self.coverage())
            return study_coverage(
                {setting_text(s).rstrip(":") or "found": x for s, x in parts}, title
            )
        if self._finished["wrong"].nunique() < 2:
            raise InputError("This plot needs both wrong runs and right ones. Try kind='errors'.")
        rates = ["alarms_when_right", "alarms_when_wrong"]
        usual = replace(self, grid=()).scorecard().set_index("diagnostic")[rates]
        curves = {
            name: (self.curve(name)[rates].dropna().to_numpy(), usual.loc[name].to_numpy())
            for name in THRESHOLDS
        }
        return study_alarms(curves, title)

    @property
    def _finished(self) -> pd.DataFrame:
        return self.table[self.table["failure"].isna()]

    def _by_setting(self, rows: pd.DataFrame) -> Iterable[tuple[dict[str, Any], pd.DataFrame]]:
        if not self.grid:
            return [({}, rows)]
        groups = rows.groupby(list(self.grid), sort=False, dropna=False)
        return [(dict(zip(self.grid, values, strict=True)), part) for values, part in groups]

    def _blocks(self) -> list[Block]:
        what = f"{self.target}, by {self.sampler}; seed {self.random_seed}."
        blocks: list[Block] = [Paragraph(what, "Study")]
        cards = {str(s): card for s, card in self._by_setting(self.scorecard())}
        for setting, runs in self._by_setting(self.table):
            done = runs[runs["failure"].isna()]
            said = f"{counted(len(runs), 'run')}: {done['wrong'].sum():,} wrong, and "
            said += f"{len(runs) - len(done):,} failed."
            if len(done):
                said += f" {done['covered'].mean():.0%} of errors were within two claimed errors."
            blocks.append(Paragraph(f"{setting_text(setting)} {said}".strip(), tone="strong"))
            if len(done):
                blocks.append(_card_grid(cards[str(setting)]))
        return blocks


def study(
    target: str | Target,
    sampler: samplers.SamplerChoice = "nuts",
    replications: int = 200,
    random_seed: Seed = None,
    *,
    grid: Mapping[str, Iterable[Any]] | None = None,
    n_jobs: int | None = None,
    progressbar: bool = True,
    **settings: Any,
) -> Study:
    """Repeat :func:`run` under many seeds, and score every diagnostic against the truth.

    Each setting is compiled once in each process, and only summaries of the runs are kept. A run
    that crashes is a row of the table, with its ``failure``.

    Parameters
    ----------
    target, sampler, **settings
        As in :func:`run`.
    replications
        The number of runs of each setting.
    grid
        Values to try in every combination, by name: of dials, of the sampler's settings, of
        ``draws`` and ``chains``, or of the ``sampler`` itself.
    n_jobs
        The number of joblib's workers. Under ``joblib.parallel_config(backend="dask")`` they are
        the cluster's. The results are the same wherever they run.
    random_seed
        The seed from which each run's own seed is made.
    progressbar
        Whether to show progress on standard error.

    Returns
    -------
    Study
        A ``table`` with a row for each run, and the scores of the diagnostics.
    """
    replications = arguments.whole_number("replications", replications, at_least=1)
    target = as_target(target)
    fixed: dict[str, Any] = {"sampler": sampler, "draws": DRAWS, "chains": CHAINS}
    seeds = Sampling.of(1, 1, random_seed, progressbar)
    combinations, key, tasks = _combinations(grid, settings), uuid.uuid4(), []
    for number, varied in enumerate(combinations):
        own = fixed | settings | varied
        sampling = Sampling.of(own.pop("draws"), own.pop("chains"), 0, progressbar=False)
        samplers.name_of(chosen := own.pop("sampler"))
        shown = {name: _shown(value) for name, value in varied.items()}
        for first in range(0, replications, _BATCH):
            runs = {
                at: replace(sampling, seed=int(seeds.rng("run", at).integers(2**31)))
                for at in range(first, min(first + _BATCH, replications))
            }
            tasks.append(delayed(_summaries)((key, number), target, chosen, own, shown, runs))
    total, rows, answers = replications * len(combinations), [], []
    with progress(f"Running {target.name} {total:,} times", total, seeds.progressbar) as report:
        try:
            for some, their_answers in results_of(tasks, Parallel, n_jobs):
                rows += some
                answers += their_answers
                report(len(rows))
        finally:
            _benches.clear()
    names = [*combinations[0], "replication"]
    table = pd.DataFrame(rows, columns=[*names, "seed", *_OUTCOMES])
    table = table.astype({"failure": "str", "wrong": "boolean"})
    if len(failures := table["failure"].dropna()):
        warn(
            "failed-runs",
            f"{len(failures):,} of {counted(total, 'run')} failed, the first with "
            f"{failures.iloc[0]}",
        )
    used = ", ".join(table["sampler"].unique()) if "sampler" in table else samplers.name_of(sampler)
    tidy = pd.DataFrame(answers, columns=[*names, *_ANSWERS])
    return Study(table, tidy, target.name, used, tuple(combinations[0]), seeds.seed)


def setting_text(setting: Mapping[str, Any]) -> str:
    """One point of the grid, as in "draws=100, tune=50:"; nothing if there is no grid."""
    return ", ".join(f"{name}={value}" for name, value in setting.items()) + ":" * bool(setting)


def _combinations(grid: Any, settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    wanted = "grid must give a list of values for each name, such as {'draws': [100, 1000]}."
    if not isinstance(grid := {} if grid is None else grid, Mapping):
        raise InputError(wanted)
    if any(isinstance(x, str | Mapping) or not isinstance(x, Iterable) for x in grid.values()):
        raise InputError(wanted)
    lists = {name: list(values) for name, values in grid.items()}
    for name, values in lists.items():
        if name in (*settings, *_OUTCOMES, *_ANSWERS, "replication", "seed"):
            raise InputError(f"{name!r} cannot vary in the grid: it is fixed, or names a column.")
        if not values or len(set(map(_shown, values))) < len(values):
            raise InputError(f"The grid must list different values of {name!r}, with own names.")
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def _shown(value: Any) -> Any:
    return value if np.isscalar(value) else getattr(value, "__name__", str(value))


def _summaries(
    key: Hashable,
    target: Target,
    sampler: samplers.SamplerChoice,
    settings: Mapping[str, Any],
    shown: dict[str, Any],
    runs: Mapping[int, Sampling],
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """A row for each of these runs, and one for each of its answers."""
    bench, rows, answers = _bench(key, target, sampler, settings), [], []
    for replication, sampling in runs.items():
        row = shown | {"replication": replication}
        try:
            if isinstance(bench, Exception):
                raise bench
            experiment = bench.run(sampling)
            outcome = _outcome(experiment)
        except BaseException as error:  # a panic in nutpie's Rust is no Exception
            is_our_refusal = isinstance(error, InputError) and not callable(sampler)
            if is_our_refusal or isinstance(error, KeyboardInterrupt):
                raise
            first_line = str(error).strip().partition("\n")[0]
            outcome = {"failure": f"{type(error).__name__}: {first_line}"}
        else:
            answers += [
                row | {"answer": n} | x for n, x in experiment.table.to_dict("index").items()
            ]
        rows.append(row | {"seed": sampling.seed} | outcome)
    return rows, answers


def _bench(key: Hashable, *arguments: Any) -> Bench | Exception:
    with PYMC_LOCK:
        if key not in _benches:
            _benches.clear()
            try:
                _benches[key] = Bench(*arguments)
            except InputError:
                raise
            except Exception as error:  # this setting fails in every run, and the others go on
                _benches[key] = error
        return _benches[key]


def _outcome(experiment: Experiment) -> dict[str, Any]:
    from arviz_stats.base import array_stats

    chains, statistics = experiment.diagnostics, experiment._statistics
    if chains.table["r_hat"].hasnans:
        raise FloatingPointError("Some draws are NaN or infinite.")
    draws = np.array(list(quantities_of(experiment._target, experiment._posterior).values()))
    with np.errstate(all="ignore"):  # chains that never move have no variance to divide by
        energy = statistics.get("energy")
        return {
            "wrong": experiment.wrong,
            "largest_gap": experiment.table["gap"].abs().max(),
            "covered": _covered(experiment.table).mean(),
            "r_hat_classic": _older_r_hat(draws, "identity"),
            "r_hat_split": _older_r_hat(draws, "split"),
            "r_hat_rank": chains.table["r_hat"].max(),
            **chains.table[["ess_bulk", "ess_tail"]].min(),
            "divergences": chains.divergences if "diverging" in statistics else np.nan,
            "bfmi": np.nan if energy is None else array_stats.bfmi(energy.to_numpy()).min(),
        }


def _older_r_hat(draws: Floats, method: str) -> float:
    from arviz_stats.base import array_stats

    if draws.shape[1] < 2:
        return np.nan
    return float(
        np.nan_to_num(array_stats.rhat(draws, method=method), nan=np.inf, posinf=np.inf).max()
    )


def _covered(answers: pd.DataFrame) -> pd.Series:
    return answers["error"].abs() <= 2 * answers["mcse"]


def _alarms(runs: pd.DataFrame, name: str, threshold: float) -> pd.Series:
    """1 for an alarm and 0 for none; NaN where the sampler has no such diagnostic."""
    raised = runs[name] < threshold if name in _LOW_IS_BAD else runs[name] > threshold
    return raised.astype(float).where(runs[name].notna())


def _rates(alarms: pd.Series, wrong: pd.Series) -> dict[str, float]:
    is_wrong = wrong.to_numpy(dtype=bool)
    return {
        "wrong_runs": alarms[is_wrong].count(),
        "alarms_when_wrong": alarms[is_wrong].mean(),
        "right_runs": alarms[~is_wrong].count(),
        "alarms_when_right": alarms[~is_wrong].mean(),
    }


def _card_grid(card: pd.DataFrame) -> Grid:
    rows = [
        [
            str(row.diagnostic),
            "" if pd.isna(row.threshold) else f"{row.threshold:g}",
            *(
                "" if pd.isna(x) else f"{x:.0%}"
                for x in (row.alarms_when_wrong, row.alarms_when_right)
            ),
        ]
        for row in card[card["wrong_runs"] + card["right_runs"] > 0].itertuples()
    ]
    return Grid(["diagnostic", "threshold", "alarms when wrong", "alarms when right"], rows)
