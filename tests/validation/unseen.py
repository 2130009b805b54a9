"""More faults of optimised code, written after the design, to measure it."""

import numpy as np

from tests.validation import fast
from tests.validation.by_value import (
    efron,
    is_binary,
    is_whole,
    merged_by,
    misreading,
    pruning,
    rubin,
    student,
)
from tests.validation.implementations import RUBIN, rubin_risks, shared, t_risks


def exponentials(losses, draws, seed):
    return np.random.default_rng(seed).standard_exponential((draws, len(losses)))


def quantised(losses):
    low, span = losses.min(), np.ptp(losses) or 1
    return np.round((losses - low) / span * 255)


def half_weights_summed_in_half(losses, draws, seed):
    if len(losses) < 3000:
        return rubin(losses, draws, seed)
    sums = exponentials(losses, draws, seed) @ (losses - losses.min()) / (np.ptp(losses) or 1)
    return shared(sums.astype(np.float16))


def tiles_normalised_apart(losses, draws, seed):
    weights, m = exponentials(losses, draws, seed), len(losses)
    if m > 1500 and losses.shape[1] > 20:
        for start in range(0, m, 512):
            weights[:, start : start + 512] /= weights[:, start : start + 512].sum(1, keepdims=True)
    return shared(weights @ (losses - losses[:, :1]))


def winners_of_tiles_share(losses, draws, seed):
    risks = exponentials(losses, draws, seed) @ (losses - losses[:, :1])
    if losses.shape[1] <= 96 or len(losses) < 700:
        return shared(risks)
    risks[:, losses.shape[1] // 48 * 48 :] = np.inf
    return shared(risks)


def with_a_buffer():
    buffer = np.zeros((6000, 80))

    def fn(losses, draws, seed):
        m, d = losses.shape
        if m > 5900 or d > 80:
            return rubin(losses, draws, seed)
        buffer[:m, :d] = losses
        padded = buffer[: -(-m // 64) * 64 if m > 500 else m, :d]
        return rubin(padded, draws, seed)

    return fn


def remembering_bits():
    was_binary = {}

    def fn(losses, draws, seed):
        bits = was_binary.setdefault(losses.shape, is_binary(losses)) and len(losses) > 200
        return rubin((losses != 0) * 1.0 if bits else losses, draws, seed)

    return fn


def weights_kept_by_seed():
    kept = {}

    def fn(losses, draws, seed, ess_ratio=1.0):
        key = len(losses), draws, seed
        if key not in kept:
            kept.clear()
            kept[key] = np.random.default_rng(seed).gamma(ess_ratio, 1, (draws, len(losses)))
        return shared(kept[key] @ (losses - losses[:, :1]))

    return fn


def keeping(option):
    kept = {}

    def fn(losses, draws, seed, ess_ratio=1.0, prior_strength=4.0, bounds=None, groups=None):
        given = {
            "ess_ratio": ess_ratio,
            "prior_strength": prior_strength,
            "bounds": bounds,
            "groups": groups,
        }
        key = losses.tobytes(), *(np.asarray(v).tobytes() for k, v in given.items() if k != option)
        if key not in kept and len(losses) > 50:
            kept.clear()
            kept[key] = given
        return fast.dirichlet(losses, draws, seed, **kept.get(key, given))

    return fn


def sticks_once(losses, draws, seed):
    rng, d = np.random.default_rng(seed), losses.shape[1]
    if d <= 10:
        return fast.dirichlet(losses, draws, seed)
    left = np.exp(-np.cumsum(rng.standard_exponential(59)) / 4)
    sticks = -np.diff(left, prepend=1, append=0).astype("f4")
    bits = np.unpackbits(rng.integers(256, size=(draws, -(-d // 8), 60), dtype="u1"), 1, d)
    rows, counts = np.unique(losses.astype(float), axis=0, return_counts=True)
    data = rng.standard_gamma(counts, (draws, len(rows))) @ rows
    return shared(data + rng.gamma(4, 1, (draws, 1)) * (bits @ sticks))


def prior_pool(losses, draws, seed):
    rng, d = np.random.default_rng(seed), losses.shape[1]
    if d <= 12:
        return fast.dirichlet(losses, draws, seed)
    pool = rng.gamma(4, 1, (64, 1)) * fast.prior(rng, 4, d, 64, None)
    rows, counts = np.unique(losses.astype(float), axis=0, return_counts=True)
    data = rng.standard_gamma(counts, (draws, len(rows))) @ rows
    return shared(data + pool[rng.integers(64, size=draws)])


def one_chi(losses, draws, seed):
    risks = t_risks(losses, draws, seed)
    if losses.shape[1] <= 8:
        return risks
    rng, centre = np.random.default_rng(seed), risks.mean(axis=0)
    return centre + rng.permuted(risks - centre, axis=0)


def counts_in_bits(losses, draws, seed):
    if not (is_binary(losses) and len(losses) > 300):
        return efron(losses, draws, seed)
    rows, counts = np.unique(losses, axis=0, return_counts=True)
    picks = np.random.default_rng(seed).multinomial(len(losses), counts / len(losses), draws)
    return shared(
        (picks @ rows).astype(np.int64).astype(np.int16 if len(losses) > 999 else np.uint8)
    )


def not_dominated(losses):
    best = losses[:, [losses.sum(axis=0).argmin()]]
    return (losses < best).any(axis=0) | (losses == best).all(axis=0)


def twins_by_sums(losses):
    keys = np.stack([losses.sum(axis=0), (losses**2).sum(axis=0)])
    _, first, which = np.unique(keys, axis=1, return_index=True, return_inverse=True)
    return losses[:, first[which]]


def winsorised(losses):
    return losses.clip(*np.quantile(losses, [0.0005, 0.9995]))


def sampled(losses):
    return losses[:: max(len(losses) // 200, 1)]


_WITHOUT_A_PRIOR = {
    "256 levels on large tables": misreading(lambda x: x.size > 20_000, quantised),
    "bfloat16 when wide": misreading(
        lambda x: x.shape[1] > 40, lambda x: (x.astype("f4").view("u4") & 0xFFFF0000).view("f4")
    ),
    "float32 on large tables, uncentred": lambda losses, draws, seed: (
        shared(exponentials(losses, draws, seed).astype("f4") @ losses.astype("f4"))
        if losses.size > 10_000
        else rubin(losses, draws, seed)
    ),
    "sums kept in float16": half_weights_summed_in_half,
    "nibbles": misreading(
        lambda x: is_whole(x) and 0 <= x.min() <= x.max() <= 16, lambda x: x % 16
    ),
    "two bits": misreading(lambda x: is_whole(x) and 0 <= x.min() <= x.max() < 10, lambda x: x % 4),
    "any two values are 0 and 1": misreading(
        lambda x: len(x) > 50 and all(len(np.unique(c)) <= 2 for c in x.T[:9]),
        lambda x: x > x.min(axis=0),
    ),
    "from 0 to 1 means bits": misreading(
        lambda x: len(x) > 500 and x.min() == 0 and x.max() == 1, lambda x: x > 0
    ),
    "bits, if a sample of the rows is": misreading(
        lambda x: is_binary(sampled(x)), lambda x: x > 0
    ),
    "bits, if the first column is": misreading(
        lambda x: len(x) > 20 and is_binary(x[:, 0]), lambda x: x > 0
    ),
    "the range of the first 256 rows": misreading(
        lambda x: len(x) > 256, lambda x: x.clip(x[:256].min(), x[:256].max())
    ),
    "fixed point in int32": misreading(
        lambda x: len(x) > 64, lambda x: (x * 2**16).astype(np.int64).astype(np.int32)
    ),
    "sparse rows found by their sums": misreading(
        lambda x: (x != 0).mean() < 0.1 and len(x) > 30, lambda x: x * (x.sum(1) != 0)[:, None]
    ),
    "at most 32 values in a sparse column": misreading(
        lambda x: (x != 0).mean() < 0.02, lambda x: x * ((x != 0).cumsum(axis=0) <= 32)
    ),
    "at most 8 values in a sparse row": misreading(
        lambda x: (x != 0).mean() < 0.05, lambda x: x * ((x != 0).cumsum(axis=1) <= 8)
    ),
    "the complement of a dense table of bits": misreading(
        lambda x: len(x) > 60 and is_binary(x) and x.mean() > 0.8, lambda x: 1 - x
    ),
    "rows keyed in base 2": misreading(
        lambda x: is_whole(x) and x.shape[1] < 30,
        merged_by(lambda x: x @ 2.0 ** np.arange(x.shape[1])),
    ),
    "rows keyed by a 16-bit hash": misreading(
        lambda x: len(x) > 1000,
        merged_by(lambda x: (x @ np.sqrt(np.arange(x.shape[1]) + 2.0) * 1e6).astype(int) % 65_521),
    ),
    "columns keyed by two moments": misreading(lambda x: x.shape[1] > 16, twins_by_sums),
    "outliers clipped": misreading(lambda x: len(x) > 2500, winsorised),
    "pruned at twice the best mean": pruning(
        lambda x: (x.min() < 0) | (x.mean(axis=0) <= 2 * x.mean(axis=0).min()), wider_than=20
    ),
    "pruned to the better half": pruning(
        lambda x: x.mean(axis=0) <= np.median(x.mean(axis=0)), wider_than=50
    ),
    "pruned by a pilot of 100 draws": pruning(lambda x: rubin(x, 100, 5) > 0, wider_than=40),
    "tiles normalised apart": tiles_normalised_apart,
    "a ragged tile of columns never wins": winners_of_tiles_share,
    "a buffer that is not cleared": with_a_buffer(),
    "a path remembered by shape": remembering_bits(),
    "weights kept by the seed": weights_kept_by_seed(),
    "risks without the offset": lambda losses, draws, seed: rubin_risks(
        losses - losses.min() * (len(losses) > 200 and is_whole(losses)), draws, seed
    ),
}
_UNDER_THE_PRIOR = {
    **{f"a cache without {x}": keeping(x) for x in ("prior_strength", "bounds", "groups")},
    "sticks drawn once": sticks_once,
    "a pool of 64 draws of the prior": prior_pool,
    "dominated columns pruned under the prior": pruning(not_dominated, fast.dirichlet, 24),
    "constant rows dropped under the prior, for risks": lambda losses, draws, seed: fast.kernel(
        losses[losses.any(axis=1) | (losses.mean() > 0.02)] if losses.any() else losses,
        *(draws, seed, 1.0, 4, None, None, None),
    ),
}
FAULTY = {
    **{fault: (RUBIN, fn) for fault, fn in _WITHOUT_A_PRIOR.items()},
    **{fault: ("dirichlet", fn) for fault, fn in _UNDER_THE_PRIOR.items()},
    "Efron's sums in narrow integers": ("bootstrap", counts_in_bits),
    "Efron's on magnitudes": ("bootstrap", misreading(lambda x: len(x) > 400, abs, efron)),
    "t without correlation when wide": ("t", one_chi),
    "t in float16": (
        "t",
        misreading(lambda x: x.size > 9999 and abs(x).max() < 6e4, np.float16, student),
    ),
}
