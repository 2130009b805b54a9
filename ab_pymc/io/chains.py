"""From the rows and columns of a table of draws to variables of chains by draws."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ab_pymc.errors import InputError
from ab_pymc.messages import note
from ab_pymc.tables.columns import refuse_duplicates
from ab_pymc.tables.names import is_unnamed
from ab_pymc.wording import listed, quoted

# Arrays by name. Where they come from a table, they are DataArrays of (chain, draw, ...).
type Variables = dict[str, Any]

CHAIN = ("chain", "chains", "walker")
DRAW = ("iteration", "iter", "draw", "draws", "sample", "step")
# A later one wins. A risk that was drawn forward is in ``posterior_predictive``.
_GROUPS = ("sample_stats", "posterior_predictive", "posterior")
# theta[2,1] or theta[Choate]; Stan's theta.2.1; and theta.2.1., which R makes of the first.
_ELEMENT = re.compile(r"(.+?)(?:\[(.+)\]|\.(\d+(?:\.\d+)*)\.?)")
_TUPLE_ITEM = re.compile(r"""(?:np\.\w+\()?('[^']*'|"[^"]*"|[^\s,()]+)""")
_CHAIN_IN_NAME = re.compile(r"X?(\d+)\.(\D.*)")


def named(names: Iterable[Hashable], kind: Sequence[str]) -> list[Any]:
    """The columns or dimensions with such a name, however it is marked: .chain, CHAIN, chain__."""
    plain = {name: str(name).lower().strip("._") for name in names}
    return [name for word in kind for name in plain if plain[name] == word]


def in_groups(tree: Mapping[Any, Any]) -> Variables:
    """The variables of ArviZ's groups, and those outside any group."""
    held: Variables = {}
    for group in (tree, *map(tree.get, _GROUPS)):
        variables = getattr(group, "data_vars", group if isinstance(group, Mapping) else {})
        held |= {
            str(n): x for n, x in variables.items() if not isinstance(x, Mapping | xr.DataTree)
        }
    return held


def from_frame(frame: pd.DataFrame) -> Variables:
    """Each column as a variable, and each array whose elements are columns."""
    frame = _with_plain_names(frame)
    if frame.empty:
        raise InputError("There are no draws in the table.")
    if ".log_weight" in frame:
        raise InputError("The draws have weights. Resample them first, as resample_draws does.")
    chain, draw = _chain_and_draw(frame)
    if pd.MultiIndex.from_arrays([chain, draw]).is_unique:
        rows = pd.Series(np.arange(len(frame)), draw).groupby(chain.to_numpy(), dropna=False)
        places = np.array(equally_long([part.sort_index().to_numpy() for _, part in rows]))
        dims = ("chain", "draw")
        held = {str(n): xr.DataArray(x.to_numpy()[places], dims=dims) for n, x in frame.items()}
    else:
        held = _from_long(frame, chain, draw)
    return _arrays_of_elements(held) | held


def joined(parts: Sequence[tuple[str, Variables]]) -> Variables:
    """The chains of several sources as one set. Each comes with its name, for messages."""
    if len(parts) == 1:
        return parts[0][1]
    held = [_by_chain(source, variables) for source, variables in parts]
    for (source, _), own in zip(parts, held, strict=True):
        if odd := sorted(own.keys() ^ held[0].keys()):
            raise InputError(
                f"Only one of {parts[0][0]} and {source} has {quoted(odd)}. Give chains of one "
                "model, and no other files."
            )
    lengths = [next(iter(own.values())).shape[:2] for own in held]
    kept = len(equally_long([range(draws) for chains, draws in lengths for _ in range(chains)])[0])
    try:
        return {
            name: xr.concat([own[name][:, -kept:] for own in held], "chain", join="outer")
            for name in held[0]
        }
    except ValueError as error:
        raise InputError(f"The shapes differ ({error}). Give chains of one model.") from None


def equally_long(chains: Sequence[Any]) -> list[Any]:
    """The end of each chain, as long as the shortest. R-hat and ESS need that."""
    lengths = [len(chain) for chain in chains]
    if (least := min(lengths)) < max(lengths):
        said = f"The chains differ in length, with {listed([f'{n:,}' for n in lengths])} draws"
        if 2 * least * len(lengths) < sum(lengths):
            raise InputError(
                f"{said}, and cutting them to the shortest would lose most of the draws. Leave "
                f"out chain {lengths.index(least) + 1} of {len(lengths)}, or run it for longer."
            )
        note(f"{said}. The last {least:,} of each were used.")
    return [chain[len(chain) - least :] for chain in chains]


def whole_variables(held: Variables) -> list[str]:
    """The names, without those of the elements of an array that is there too."""
    return [name for name in held if not ((of := _ELEMENT.fullmatch(name)) and of[1] in held)]


def _by_chain(source: str, variables: Variables) -> Variables:
    """The variables that have draws, as (chain, draw, ...) with neither labelled."""
    held = {}
    for name, array in variables.items():
        if (draw := named(array.dims, DRAW)[:1]) and not named([name], (*CHAIN, *DRAW)):
            chain = named(array.dims, CHAIN)[:1]
            array = array.reset_coords(drop=True).drop_vars([*chain, *draw], errors="ignore")
            array = array.rename({draw[0]: "draw"} | dict.fromkeys(chain, "chain"))
            array = array if chain else array.expand_dims("chain")
            held[name] = array.transpose("chain", "draw", ...)
    if not held:
        raise InputError(f"{source} has no variable with a dimension named draw. Name it so.")
    return held


def _with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    """With its index among the columns, and each column named as theta or theta[label]."""
    levels = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(levels) if levels else frame
    unnamed = [name for name in frame if is_unnamed(str(name))]
    row_names = frame[unnamed[0]] if unnamed else frame.index.to_flat_index().to_series()
    frame = frame.drop(columns=unnamed).reset_index(drop=True)
    if not named(frame, CHAIN) and row_names.dtype.kind == "O":  # ArviZ's "(chain, draw)"
        pairs = row_names.map(str).str.extract(r"^\((\d+), (\d+)\)$").to_numpy(float)
        if not np.isnan(pairs).any():
            frame = frame.assign(chain=pairs[:, 0], draw=pairs[:, 1])
    parts = [_tuple(name) for name in frame]
    if any(part[0] == "posterior" for part in parts if part[1:]):  # each starts with its group
        kept = [at for at, part in enumerate(parts) if not part[1:] or part[0] in _GROUPS]
        frame, parts = frame.iloc[:, kept], [parts[at][1:] or parts[at] for at in kept]
    names = [f"{n.partition('[')[0]}[{','.join(labels)}]" if labels else n for n, *labels in parts]
    refuse_duplicates(names)
    frame = frame.set_axis(names, axis=1)
    # R flattens an array of draws to a column for each chain and variable.
    if names and all(found := [_CHAIN_IN_NAME.fullmatch(name) for name in names]):
        columns = pd.MultiIndex.from_tuples([x.groups() for x in found if x], names=["chain", ""])
        return frame.set_axis(columns, axis=1).stack("chain").reset_index("chain")
    return frame


def _tuple(name: Hashable) -> list[str]:
    """The parts of a name such as ('posterior', 'theta[0]', 'Choate'), as a tuple or as text."""
    if isinstance(name, tuple):
        return [str(part) for part in name if part != ""]
    if re.fullmatch(r"\('.*\)", text := str(name)):
        return [item.strip("'\"") for item in _TUPLE_ITEM.findall(text)]
    return [text]


def _chain_and_draw(frame: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each row's chain, and its place in it. A column counts draws only if its figures fit."""
    chains = named(frame, CHAIN)
    chain = frame[chains[0]] if chains else pd.Series(0, frame.index)
    if chain.hasnans:
        raise InputError(f"Row {chain.isna().argmax() + 1:,} has no chain. Fill in {chains[0]!r}.")
    for name in named(frame, DRAW):
        if (draw := frame[name]).dtype.kind not in "iuf" or (draw % 1 != 0).any():
            continue
        if pd.MultiIndex.from_arrays([chain, draw]).is_unique:
            return chain, draw
        # Every chain or element has the first draw, and some may stop early.
        if draw.value_counts().sort_index().is_monotonic_decreasing:
            if chains or _dimensions(frame.select_dtypes(exclude="floating"), chain, draw):
                return chain, draw
            if draw.is_monotonic_increasing:  # the chains take turns
                return draw.groupby(draw.to_numpy()).cumcount(), draw
            return (draw.diff() <= 0).cumsum(), draw
    return chain, pd.Series(np.arange(len(frame)), frame.index)


def _dimensions(frame: pd.DataFrame, chain: pd.Series, draw: pd.Series) -> list[str]:
    """The first columns, if they give every draw the same rows, as xarray's dimensions do."""
    draws = frame.groupby([chain, draw]).ngroups
    names: list[str] = []
    for name in frame.columns.drop(named(frame, (*CHAIN, *DRAW))):
        if frame.groupby([chain, draw, frame[name]]).ngroups == draws * frame[name].nunique():
            names.append(name)
            if draws * math.prod(frame[names].nunique()) == len(frame):
                return names
    return []


def _from_long(frame: pd.DataFrame, chain: pd.Series, draw: pd.Series) -> Variables:
    """Several rows for each draw. xarray repeats a variable along the dimensions that it lacks."""
    dims = _dimensions(frame, chain, draw)
    codes = [pd.factorize(frame[dim]) for dim in dims]
    keys = pd.MultiIndex.from_arrays([chain, draw, *(code for code, _ in codes)])
    if not keys.is_unique:
        twice = keys[keys.duplicated()][0]
        raise InputError(
            f"Chain {twice[0]} has draw {twice[1]} twice. Give each chain its own number."
        )
    shape = [len(labels) for _, labels in codes]
    rows = pd.Series(np.arange(len(frame)), keys).sort_index().groupby(level=0)
    places = np.array(equally_long([part.to_numpy().reshape(-1, *shape) for _, part in rows]))
    own = [f"{dim}_" for dim in dims]  # a name of its own, whatever the variables are called
    coords = {dim: np.asarray(labels) for dim, (_, labels) in zip(own, codes, strict=True)}
    held = {}
    for name in frame.columns.drop([*dims, *named(frame, (*CHAIN, *DRAW))]):
        array = xr.DataArray(frame[name].to_numpy()[places], coords, ("chain", "draw", *own))
        for dim in own:
            first = array.isel({dim: 0}, drop=True)
            if array.variable.broadcast_equals(first.variable):
                array = first
        held[name] = array
    if len(held) == len(own) == 1 and array.ndim == 3:  # a column of names, and one of values
        held |= {str(x): array.sel({own[0]: x}, drop=True) for x in coords[own[0]]}
    return held


def _arrays_of_elements(held: Variables) -> Variables:
    """Each array that has all of its elements, whose indices become its labels."""
    elements: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, values in held.items():
        if (found := _ELEMENT.fullmatch(name)) and values.ndim == 2:
            elements[found[1]][found[2] or found[3].replace(".", ",")] = values.to_numpy()
    arrays = {}
    for name, own in elements.items():
        places = [tuple(label.strip() for label in index.split(",")) for index in own]
        if len(set(map(len, places))) > 1:  # the commas are part of the labels
            places = [(index,) for index in own]
        axes = [pd.factorize(pd.Index(labels)) for labels in zip(*places, strict=True)]
        shape = [len(labels) for _, labels in axes]
        if math.prod(shape) == len(set(places)) == len(places):
            order = np.lexsort([codes for codes, _ in axes[::-1]])
            values = np.stack(list(own.values()), axis=-1)[..., order]
            coords = {f"{name}_dim_{at}": _numbered(labels) for at, (_, labels) in enumerate(axes)}
            values = values.reshape(*values.shape[:2], *shape)
            arrays[name] = xr.DataArray(values, coords, ("chain", "draw", *coords))
    return arrays


def _numbered(labels: Iterable[str]) -> list[Any]:
    texts = list(labels)
    return [*map(int, texts)] if all(re.fullmatch(r"0|[1-9]\d*", x) for x in texts) else texts
