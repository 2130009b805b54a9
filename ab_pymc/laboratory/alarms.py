"""The diagnostics on trial: their values in a run, when they raise an alarm, and how often."""

from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special, stats
from xarray import DataTree

from ab_pymc import arguments
from ab_pymc.arguments import Floats
from ab_pymc.errors import InputError
from ab_pymc.inference.diagnostics import MAX_R_HAT, MIN_ESS
from ab_pymc.laboratory.experiment import Experiment
from ab_pymc.laboratory.target import quantities_of
from ab_pymc.wording import quoted

type Diagnostic = Callable[[DataTree], Any]

KINDS = ("wrong", "right")
_LEVEL = 0.95


class Alarm(NamedTuple):
    """It is raised when the column ``name`` is on that ``side`` of the threshold, if it has one."""

    name: str
    side: str = ">"
    threshold: float = np.nan

    def concern(self, values: Any) -> Floats:
        """The values with the sign that makes larger ones worse."""
        return np.asarray(values, float) * (1 if self.side == ">" else -1)

    def raised(self, values: pd.Series) -> pd.Series:
        """1 for an alarm and 0 for none; NaN where there is no value or no threshold."""
        raised = pd.Series(self.concern(values) > self.concern(self.threshold), values.index, float)
        return raised.where(values.notna() & ~np.isnan(self.threshold))

    def with_threshold(self, values: pd.Series, wrong: pd.Series) -> Self:
        """If it has none, that which 95% of the right runs keep to; or 0 for True and False."""
        if not np.isnan(self.threshold):
            return self
        if values.dropna().isin([0, 1]).all():
            return self._replace(threshold=0)
        when_right = _concerns(self, values, wrong)[1]
        usual = np.quantile(when_right, _LEVEL, method="higher") if len(when_right) else np.nan
        return self._replace(threshold=float(self.concern(usual)))


BUILT_IN = (
    Alarm("r_hat_classic", ">", MAX_R_HAT),
    Alarm("r_hat_split", ">", MAX_R_HAT),
    Alarm("r_hat_rank", ">", MAX_R_HAT),
    Alarm("ess_bulk", "<", MIN_ESS),
    Alarm("ess_tail", "<", MIN_ESS),
    Alarm("divergences", ">", 0),
    Alarm("bfmi", "<", 0.3),
)


def built_in_values(experiment: Experiment) -> dict[str, float]:
    """The worst value of each over the quantities, or NaN if the sampler has no such thing."""
    from arviz_stats.base import array_stats

    def older_r_hat(method: str) -> float:
        if draws.shape[1] < 2:
            return np.nan
        # About a quantity that never varies, the chains cannot disagree.
        found = np.where(np.ptp(draws, axis=(1, 2)), array_stats.rhat(draws, method=method), 1)
        return float(np.nan_to_num(found, nan=np.inf, posinf=np.inf).max())

    chains, statistics = experiment.diagnostics, experiment._statistics
    draws = np.array(list(quantities_of(experiment._target, experiment._posterior).values()))
    energy = statistics.get("energy")
    with np.errstate(all="ignore"):  # chains that never move have no variance to divide by
        return {
            "r_hat_classic": older_r_hat("identity"),
            "r_hat_split": older_r_hat("split"),
            "r_hat_rank": chains.table["r_hat"].max(),
            **chains.table[["ess_bulk", "ess_tail"]].min(),
            "divergences": chains.divergences if "diverging" in statistics else np.nan,
            "bfmi": np.nan if energy is None else array_stats.bfmi(energy.to_numpy()).min(),
        }


def with_changes(
    alarms: Iterable[Alarm], changes: Any, taken: Collection[str]
) -> tuple[tuple[Alarm, ...], dict[str, Diagnostic]]:
    """The alarms after the user's ``changes``, and the functions among those, by name.

    A change is a function, a threshold, ``(side, threshold)`` or ``(function, side, threshold)``.
    A new column cannot have a name that is ``taken``.
    """
    example = "{'mine': function} or {'mine': (function, '<', 400)}"
    if not isinstance(changes := {} if changes is None else changes, Mapping):
        raise InputError(f"diagnostics must be a dict, such as {example}.")
    known, functions = {alarm.name: alarm for alarm in alarms}, {}
    for name, change in changes.items():
        parts = list(change) if isinstance(change, tuple | list) else [change]
        if parts and callable(parts[0]):
            if not isinstance(name, str) or name in (*taken, *(x.name for x in BUILT_IN), "any"):
                raise InputError(f"{name!r} cannot name a diagnostic of yours. Choose another.")
            functions[name], known[name] = parts.pop(0), Alarm(name)
        elif name not in known:
            raise InputError(
                f"There is no diagnostic {name!r}, only {quoted(known)}. A new one needs a "
                f"function, as in diagnostics={example}."
            )
        if len(parts) > 2:
            raise InputError(f"{name!r} has too many parts. Write it as in {example}.")
        if parts:
            side = parts[0] if parts[1:] else known[name].side
            side = arguments.choice(f"The side of {name!r}", side, "<>")
            known[name] = Alarm(name, side, arguments.number(f"{name!r}'s threshold", parts[-1]))
    return tuple(known.values()), functions


def users_values(
    functions: Mapping[str, Diagnostic], idata: DataTree, is_first: bool
) -> tuple[dict[str, float], list[str]]:
    """Each function's value, and why any has none. In a first run, that is taken for a mistake."""
    values, faults = {}, []
    for name, function in functions.items():
        try:
            values[name] = _one_number(function(idata.copy(deep=True)))
        except Exception as error:
            fault = f"The diagnostic {name!r} stopped with {type(error).__name__}: {error}"
            if is_first:
                raise InputError(fault) from error
            values[name] = np.nan
            faults.append(fault)
    return values, faults


def _one_number(found: Any) -> float:
    is_array = hasattr(found, "__array__") and not isinstance(found, Mapping)
    value = np.asarray(found).item() if is_array and np.size(found) == 1 else found
    if not isinstance(value, Real):
        raise TypeError(
            f"it returned a {type(found).__name__}, and must return one number. Take the worst of "
            "several, as float(values.max())."
        )
    return float(value)


def rates(raised: pd.Series, wrong: pd.Series) -> dict[str, Any]:
    """How often the alarm was raised in the wrong runs and in the right ones, with intervals."""
    is_wrong = wrong.to_numpy(dtype=bool)
    parts = raised[is_wrong], raised[~is_wrong]
    return _shares([x.sum() for x in parts], [x.count() for x in parts])


def rates_by_threshold(alarm: Alarm, values: pd.Series, wrong: pd.Series) -> pd.DataFrame:
    """The same at every threshold that makes a difference."""
    limits = np.unique([-np.inf, *values.dropna(), np.inf])
    parts = [np.sort(x) for x in _concerns(alarm, values, wrong)]
    hits = [len(x) - x.searchsorted(alarm.concern(limits), "right") for x in parts]
    return pd.DataFrame(_shares(hits, list(map(len, parts))), pd.Index(limits, name="threshold"))


def auc(alarm: Alarm, values: pd.Series, wrong: pd.Series) -> float:
    """The chance that a wrong run looks worse than a right one, where a tie counts for half."""
    when_wrong, when_right = _concerns(alarm, values, wrong)
    if not (pairs := len(when_wrong) * len(when_right)):
        return np.nan
    ranks = stats.rankdata([*when_wrong, *when_right])[: len(when_wrong)]
    return float((ranks - np.arange(1, len(ranks) + 1)).sum() / pairs)


def _concerns(alarm: Alarm, values: pd.Series, wrong: pd.Series) -> list[Floats]:
    is_wrong = wrong.to_numpy(dtype=bool)
    return [alarm.concern(values[chosen].dropna()) for chosen in (is_wrong, ~is_wrong)]


def _shares(hits: list[Any], counts: list[int]) -> dict[str, Any]:
    """The intervals are Clopper and Pearson's, which hold even when every run is alike."""
    shares: dict[str, Any] = {}
    intervals: dict[str, Any] = {}
    tail = (1 - _LEVEL) / 2
    for kind, k, n in zip(KINDS, hits, counts, strict=True):
        name, unknown = f"alarms_when_{kind}", 0 if n else np.nan
        shares |= {f"{kind}_runs": n, name: k / (n or np.nan)}
        low = np.where(k > 0, special.betaincinv(k, n - k + 1, tail), 0)
        high = np.where(k < n, special.betaincinv(k + 1, n - k, 1 - tail), 1)
        intervals |= {f"{name}_low": low + unknown, f"{name}_high": high + unknown}
    return shares | intervals
