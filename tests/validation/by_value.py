"""Implementations that go wrong for some values, or after some other call, with no code of ours."""

from functools import partial

import numpy as np

from tests.validation import fast
from tests.validation.implementations import RUBIN, efron_risks, shared, t_risks, weighted_sums


def rubin(losses, draws, seed, ess_ratio=1.0):
    rng, size = np.random.default_rng(seed), (draws, len(losses))
    weights = rng.standard_exponential(size) if ess_ratio == 1 else rng.gamma(ess_ratio, 1, size)
    return shared(weighted_sums(weights, losses - losses[:, :1].astype(float)))


def efron(losses, draws, seed):
    return shared(efron_risks(losses, draws, seed))


def student(losses, draws, seed):
    return shared(t_risks(losses, draws, seed))


def is_binary(values):
    return bool(((values == 0) | (values == 1)).all())


def is_whole(values):
    return bool((values % 1 == 0).all())


def misreading(when, as_what, fn=rubin):
    """It takes another path for some tables, and there sees another table."""

    def wrong(losses, draws, seed):
        losses = np.asarray(losses, dtype=float)
        with np.errstate(all="ignore"):
            return fn(np.asarray(as_what(losses), float) if when(losses) else losses, draws, seed)

    return wrong


def narrowed(kind):
    return lambda losses: losses.astype(np.int64).astype(kind)


def pruning(keep, fn=rubin, wider_than=8):
    def wrong(losses, draws, seed):
        kept = keep(losses.astype(float)) | (losses.shape[1] <= wider_than)
        answer = np.zeros(losses.shape[1])
        answer[kept] = fn(losses[:, kept], draws, seed) if kept.sum() > 1 else 1
        return answer

    return wrong


def within(errors):
    def keep(losses):
        gaps = losses - losses[:, [losses.sum(axis=0).argmin()]]
        return gaps.mean(axis=0) <= errors * gaps.std(axis=0) / len(losses) ** 0.5

    return keep


def leading(count, rows=slice(None)):
    return lambda losses: losses[rows].sum(axis=0).argsort().argsort() < count


def tiled(losses, draws, seed, fault):
    (m, d), losses = losses.shape, losses.astype(float)
    if m <= 2048 or d <= 64:
        return rubin(losses, draws, seed)
    weights = np.random.default_rng(seed).standard_exponential((draws, m))
    if fault == "the corner is lost":
        losses[m - m % 256 :, d - d % 32 :] = 0
    sums = weights @ losses
    if fault == "each tile of columns has its own weights":
        sums[:, 64:] = weights[::-1] @ losses[:, 64:]
    return shared(sums)


def with_a_stale_prior(losses, draws, seed, fault):
    rng, d = np.random.default_rng(seed), losses.shape[1]
    if d <= 6 and fault != "its mass, at any width":
        return fast.dirichlet(losses, draws, seed)
    rows, counts = np.unique(losses.astype(float), axis=0, return_counts=True)
    mass = rng.gamma(4, 1, (1 if "mass" in fault else draws, 1))
    if "corners" in fault:
        once = np.random.default_rng(d) if "process" in fault else rng
        corners = once.integers(2, size=(90, d))
        left = np.exp(-np.cumsum(rng.standard_exponential((draws, 89)), axis=1) / 4)
        shares = -np.diff(left, prepend=1, append=0) @ corners
    else:
        shares = fast.prior(rng, 4, d, draws, None)
    return shared(rng.standard_gamma(counts, (draws, len(rows))) @ rows + mass * shares)


def caching(key, from_cells=0, of_replies=False):
    """It keeps the last call's table and options, or its reply, for as long as the key holds."""
    kept = {}

    def fn(losses, draws, seed, ess_ratio=1.0):
        given = {"losses": losses.copy(), "draws": draws, "seed": seed, "ess_ratio": ess_ratio}
        if losses.size < from_cells or kept.get("key") != key(**given):
            kept.update(key=key(**given), given=given)
        return rubin(**kept["given"] | ({} if of_replies else {"draws": draws, "seed": seed}))

    return fn


def remembering_its_option():
    settings = {"ess_ratio": 1.0, "shape": None}

    def fn(losses, draws, seed, ess_ratio=None):
        if ess_ratio or settings["shape"] != losses.shape or len(losses) < 100:
            settings.update(ess_ratio=ess_ratio or 1.0, shape=losses.shape)
        return rubin(losses, draws, seed, settings["ess_ratio"])

    return fn


def in_chunks_with_one_seed(losses, draws, seed):
    size = 100 if len(losses) > 1000 else draws
    weights = np.random.default_rng(seed).dirichlet(np.ones(len(losses)), size)
    return np.resize(weighted_sums(weights, losses), (draws, losses.shape[1]))


def first_twin_wins_when_wide(losses, draws, seed):
    answer = rubin(losses, draws, seed)
    keys = [column.tobytes() for column in losses.T]
    firsts = [keys.index(key) for key in keys]
    return np.bincount(firsts, answer, len(keys)) if len(keys) > 32 else answer


def merged_by(key):
    def merged(losses):
        _, first, which = np.unique(key(losses), axis=0, return_index=True, return_inverse=True)
        return losses[first[which]]

    return merged


def is_sparse(losses):
    return len(losses) > 100 and (losses != 0).mean() < 0.05


def is_long(losses):
    return len(losses) > 100


def next_column_if_empty(losses):  # as np.add.reduceat has it
    return np.where(losses.any(axis=0), losses, np.roll(losses, -1, axis=1))


_WITHOUT_A_PRIOR = {
    "bits, if the first 64 rows are": misreading(lambda x: is_binary(x[:64]), lambda x: x != 0),
    "whole, if the first 1,000 rows are": misreading(lambda x: is_whole(x[:1000]), np.trunc),
    "bits, if the first and last 100 rows are": misreading(
        lambda x: is_binary(x[:100]) and is_binary(x[-100:]), lambda x: x > 0.5
    ),
    "whole numbers in uint8": misreading(lambda x: is_whole(x) and x.min() >= 0, narrowed("u1")),
    "whole numbers in int16": misreading(is_whole, narrowed("i2")),
    "whole numbers in int32": misreading(is_whole, narrowed("i4")),
    "bytes in int8": misreading(lambda x: is_whole(x) and abs(x).max() < 256, narrowed("i1")),
    "small whole numbers in uint8, even if negative": misreading(
        lambda x: is_whole(x) and abs(x).max() < 100, narrowed("u1")
    ),
    "differences in int8": misreading(
        lambda x: is_whole(x) and x.min() >= -128 and x.max() < 128,
        lambda x: narrowed("i1")(x - x[:, :1]),
    ),
    "whole numbers stop at 255": misreading(is_whole, lambda x: x.clip(None, 255)),
    "float16 on long tables": misreading(
        lambda x: is_long(x) and abs(x).max() < 6e4, lambda x: x.astype("f2")
    ),
    "sparse values are all 1": misreading(is_sparse, np.sign),
    "sparse values are positive": misreading(is_sparse, lambda x: x.clip(0)),
    "sparse values are not tiny": misreading(is_sparse, lambda x: x * (abs(x) > 1e-4)),
    "sparse values each have a weight": misreading(
        is_sparse, partial(np.random.default_rng(0).permuted, axis=0)
    ),
    "an empty sparse column takes the next": misreading(
        lambda x: (x != 0).mean() < 0.05, next_column_if_empty
    ),
    "rows keyed by three decimals": misreading(is_long, merged_by(lambda x: x.round(3))),
    "rows keyed by their sum": misreading(is_long, merged_by(lambda x: x.sum(axis=1))),
    "pruned beyond 3 errors": pruning(within(3)),
    "pruned beyond 6 errors": pruning(within(6)),
    "pruned to the best 100": pruning(leading(100)),
    "pruned by the first quarter": pruning(
        lambda x: within(5)(x[: len(x) // 4]) | (len(x) < 200), wider_than=2
    ),
    **{
        fault: partial(tiled, fault=fault)
        for fault in ("the corner is lost", "each tile of columns has its own weights")
    },
    "the first twin wins when wide": first_twin_wins_when_wide,
    "chunks with one seed": in_chunks_with_one_seed,
    "a cache without ess_ratio": caching(lambda losses, **_: losses.tobytes()),
    "a cache of large tables without ess_ratio": caching(
        lambda losses, seed, draws, **_: (losses.tobytes(), seed, draws), 50_000, True
    ),
    "a cache without draws": caching(
        lambda losses, seed, ess_ratio, **_: (losses.tobytes(), seed, ess_ratio), 0, True
    ),
    "a cache keyed by the first rows": caching(
        lambda losses, ess_ratio, **_: (losses.shape, losses[:200].tobytes(), ess_ratio)
    ),
    "a cache keyed by the sums": caching(
        lambda losses, ess_ratio, **_: (len(losses), losses.sum(axis=0).tobytes(), ess_ratio), 999
    ),
    "an option that stays": remembering_its_option(),
}
_UNDER_THE_PRIOR = {
    **{
        f"a prior drawn once: {fault}": partial(with_a_stale_prior, fault=fault)
        for fault in (
            "its corners",
            "its corners, for the process",
            "its mass",
            "its mass, at any width",
        )
    },
    "pruned beyond 3 errors, under the prior": pruning(within(3), fast.dirichlet),
    "sparse tables lose the prior": lambda losses, draws, seed: fast.dirichlet(
        losses, draws, seed, prior_strength=0 if is_sparse(losses) else 4
    ),
}
FAULTY = {
    **{fault: (RUBIN, fn) for fault, fn in _WITHOUT_A_PRIOR.items()},
    **{fault: ("dirichlet", fn) for fault, fn in _UNDER_THE_PRIOR.items()},
    "Efron's in uint8": (
        "bootstrap",
        misreading(lambda x: is_whole(x) and x.min() >= 0, narrowed("u1"), efron),
    ),
    "Efron's without the empty rows": (
        "bootstrap",
        misreading(lambda x: is_sparse(x) and x.any(), lambda x: x[x.any(axis=1)], efron_risks),
    ),
    "t in int8": ("t", misreading(lambda x: is_whole(x) and is_long(x), narrowed("i1"), student)),
}
