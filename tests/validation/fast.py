"""A fast library as an engineer might write it, with no code of ours, and faults to switch on.

Each fault lies on a path that only some tables take, as the faults of optimised code do.
"""

from functools import partial

import numpy as np

from tests.validation.implementations import shared


def kernel(losses, draws, seed, ess_ratio, strength, bounds, groups, fault):
    """Draws of the risks: merge equal rows, weigh them, and add the prior."""
    rng = np.random.default_rng(seed)
    losses = np.array(losses, dtype=float)
    m, d = losses.shape
    losses = read(losses, fault, rng)
    if fault == "ess_ratio lost on the long path" and m > 2048:
        ess_ratio = 1.0
    if fault == "ess_ratio lost on the wide path" and d > 64:
        ess_ratio = 1.0
    if fault == "prior_strength lost on the wide path" and d > 16 and strength:
        strength = 4.0
    if fault == "prior dropped as negligible on long tables" and m > 10_000:
        strength = 0
    if fault == "prior discounted by ess_ratio when wide" and d > 12:
        strength *= ess_ratio
    if fault == "bounds lost on the wide path" and d > 8:
        bounds = None
    sizes = np.ones(len(losses))
    if groups is not None:
        losses, sizes = by_group(losses, np.asarray(groups), fault)
    rows, counts = merged(np.column_stack([losses, sizes]), fault)
    weights = gamma(rng, counts * ess_ratio, draws, fault) * rows[:, -1]
    keys = [column.tobytes() for column in rows.T[:-1]]
    sums, totals = (weights @ rows[:, :-1])[:, [keys.index(k) for k in keys]], weights.sum(axis=1)
    if strength:
        low, high = bounds or (0, 1)
        mass = rng.standard_gamma(strength, draws)
        sums += mass[:, None] * (low + (high - low) * prior(rng, strength, d, draws, fault))
        totals += mass
    return sums / totals[:, None]


def read(losses, fault, rng):
    m, d = losses.shape
    if fault == "tail of a 16-row vector loop dropped" and m > 200 and m % 8:
        return losses[: m - m % 16]
    if fault == "last full block of 4,096 skipped" and m % 4096 == 0 and m > 4096:
        return losses[:-4096]
    if fault == "overlapping tail counted twice" and m > 48 and m % 8:
        return np.vstack([losses[: m - m % 8], losses[-8:]])
    if fault == "first row of each later block skipped":
        return losses[(np.arange(m) % 8192 > 0) | (np.arange(m) == 0)]
    if fault == "last row of each block of 25,000 skipped":
        return losses[np.arange(m) % 25_000 < 24_999]
    if fault == "remainder lost between three threads" and m > 6000:
        return losses[: m - m % 3]
    if fault == "16-bit row index" and m > 2**16:
        return losses[np.arange(m) % 2**16]
    if fault == "subsampled above 20,000 rows" and m > 20_000:
        return losses[rng.choice(m, 20_000, replace=False)]
    if fault == "a middle path that skips the first row" and 100 < m < 500:
        return losses[1:]
    if fault == "columns wrap at 256":
        return losses[:, np.arange(d) % 256]
    if fault == "last column of a full word masked" and d % 64 == 0:
        losses[:, -1] = losses[:, -2]
    if fault == "tail of a 4-column loop left at zero" and d > 12 and d % 4 == 1:
        losses[:, -1] = 0
    return losses


def by_group(losses, groups, fault):
    if fault == "groups taken to be contiguous":
        groups = np.append(0, np.cumsum(groups[1:] != groups[:-1]))
    if fault == "8-bit group codes":
        groups = groups.astype(np.uint8)
    sizes = np.bincount(groups)
    means = np.column_stack([np.bincount(groups, column) for column in losses.T]) / sizes[:, None]
    return means, np.ones(len(sizes)) if fault == "mean of group means" else sizes / sizes.mean()


def merged(table, fault):
    keyed = table
    if fault == "rows keyed by their first 32 columns":
        keyed = table[:, :32]
    if fault == "rows keyed by a float64 code" and np.isin(table, (0, 1)).all():
        keyed = table[:, :-1] @ 2.0 ** np.arange(table.shape[1] - 1)[:, None]
    keys = np.ascontiguousarray(keyed).view(f"V{8 * keyed.shape[1]}").ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    if fault == "16-bit counts wrap":
        counts = counts.astype(np.uint16)
    if fault == "16-bit counts saturate":
        counts = np.minimum(counts, 2**16 - 1)
    if fault == "a hash table of 8,192 rows":
        kept = np.argsort(first)[:8192]
        first, counts = first[kept], counts[kept]
    return table[first], counts.astype(float)


def gamma(rng, shapes, draws, fault):
    size = draws, len(shapes)
    values = rng.standard_gamma(shapes, size)
    for start in (10, 30, 100):
        if fault == f"a normal for shapes from {start}" and shapes.max() >= start:
            return np.where(shapes >= start, np.abs(rng.normal(shapes, shapes**0.5, size)), values)
    if fault == "middling shapes a third too small":
        return rng.standard_gamma(shapes - (shapes > 8) / 3, size)
    if fault == "shapes below a quarter raised to it":
        return rng.standard_gamma(np.maximum(shapes, 0.25), size)
    if fault == "the mean for shapes above 1,000":
        return np.where(shapes > 1000, shapes, values)
    return values


def prior(rng, strength, d, draws, fault):
    if d <= 6:
        corners = np.arange(2**d)[:, None] >> np.arange(d) & 1
        return rng.dirichlet(np.full(2**d, strength / 2**d), draws) @ corners
    pieces = {"128 sticks": 128, "512 sticks": 512}.get(fault, int(20 * strength) + 10)
    left = np.exp(-np.cumsum(rng.standard_exponential((draws, pieces - 1)), axis=1) / strength)
    sticks = -np.diff(left, prepend=1, append=0).astype(np.float32)
    bits = np.unpackbits(rng.integers(256, size=(draws, pieces, -(-d // 8)), dtype=np.uint8), -1, d)
    shares = np.einsum("ns,nsd->nd", sticks, bits)
    for width in (32, 64):
        if fault == f"one random word of {width} bits for all columns":
            return shares[:, np.arange(d) % width]
    return shares


def dirichlet(
    losses, draws, seed, ess_ratio=1.0, prior_strength=4.0, bounds=None, groups=None, fault=None
):
    risks = kernel(losses, draws, seed, ess_ratio, prior_strength, bounds, groups, fault)
    if fault == "8-bit index of the winner":
        return np.bincount(risks.argmin(axis=1).astype(np.uint8), minlength=risks.shape[1]) / draws
    if fault == "ties within 1e-5":
        risks = risks.round(5) if len(losses) < 1000 else np.floor(risks * 1e4)
    return shared(risks)


def rubin(losses, draws, seed, ess_ratio=1.0, groups=None, fault=None):
    centred = losses - np.median(losses[:50].astype(float))
    centred = losses if np.isin(losses, (0, 1)).all() else centred
    return shared(kernel(centred, draws, seed, ess_ratio, 0, None, groups, fault))


_UNDER_THE_PRIOR = [
    "prior_strength lost on the wide path",
    "prior dropped as negligible on long tables",
    "prior discounted by ess_ratio when wide",
    "bounds lost on the wide path",
    "128 sticks",
    "512 sticks",
    "one random word of 32 bits for all columns",
    "one random word of 64 bits for all columns",
    "8-bit index of the winner",
    "ties within 1e-5",
    "overlapping tail counted twice",
    "first row of each later block skipped",
    "subsampled above 20,000 rows",
    "16-bit row index",
    "rows keyed by a float64 code",
    "a normal for shapes from 30",
    "8-bit group codes",
]
_WITHOUT_IT = [
    "ess_ratio lost on the long path",
    "ess_ratio lost on the wide path",
    "tail of a 16-row vector loop dropped",
    "last full block of 4,096 skipped",
    "last row of each block of 25,000 skipped",
    "remainder lost between three threads",
    "a middle path that skips the first row",
    "columns wrap at 256",
    "last column of a full word masked",
    "tail of a 4-column loop left at zero",
    "groups taken to be contiguous",
    "mean of group means",
    "rows keyed by their first 32 columns",
    "16-bit counts wrap",
    "16-bit counts saturate",
    "a hash table of 8,192 rows",
    "a normal for shapes from 10",
    "a normal for shapes from 100",
    "middling shapes a third too small",
    "shapes below a quarter raised to it",
    "the mean for shapes above 1,000",
]
FAULTY = {
    **{fault: ("dirichlet", partial(dirichlet, fault=fault)) for fault in _UNDER_THE_PRIOR},
    **{fault: ("bayesian-bootstrap", partial(rubin, fault=fault)) for fault in _WITHOUT_IT},
}
