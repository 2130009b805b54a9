"""No false alarm for noise or rounding, no pass for a wrong formula, and the calling contract."""

import numpy as np
import pytest
from scipy import special

import ab_pymc as ab
from tests.tables import words
from tests.validation.implementations import RUBIN, dirichlet_risks, rubin_risks, shared

QUICK = {"max_rows": 30, "max_predictors": 5, "progressbar": False, "calls": 20}


def chances(losses, draws, seed):
    return shared(rubin_risks(np.asarray(losses, dtype=float), draws, seed))


def merged_chances(losses, draws, seed):
    """The order of the rows does not change its random numbers."""
    return shared(dirichlet_risks(losses, draws, seed, prior_strength=0))


def beta_formula(losses, off=0.0):
    first, second = ((losses[:, j] > losses[:, 1 - j]).sum() for j in (0, 1))
    p = special.betainc(first + 1, second + 1, 0.5)
    p += off if p < 0.5 else -off
    return np.array([p, 1 - p])


JITTER = np.random.default_rng(0)
HARMLESS = {
    "three decimals": (lambda losses, draws, seed: chances(losses, draws, seed).round(3), "0.001"),
    "risks with three decimals": (
        lambda losses, draws, seed: rubin_risks(losses, draws, seed).round(3),
        "too coarse",
    ),
    "a fixed seed with jitter": (
        lambda losses, draws, seed: chances(losses, draws, 1) * (1 + 1e-15 * JITTER.normal()),
        "counted as one",
    ),
    "a fixed number of draws": (lambda losses, draws, seed: chances(losses, 500, seed), "worth"),
    "a fixed number of risks": (
        lambda losses, draws, seed: rubin_risks(losses, 500, seed),
        "worth",
    ),
    "a fixed seed and draws": (
        lambda losses, draws, seed: merged_chances(losses, 1000, 1),
        "worth",
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_habit_passes_and_is_named_as_a_limit(name):
    fn, limit = HARMLESS[name]
    report = ab.validate(fn, RUBIN, draws=5000, **QUICK)
    report.assert_passed()
    assert limit in words(report)
    assert not ab.validate(lambda losses, draws, seed: fn(-losses, draws, seed), RUBIN, **QUICK)


@pytest.mark.slow
def test_a_fixed_number_of_draws_is_spared_the_tables_that_would_not_fit():
    longest = []

    def fixed(losses, draws, seed):
        longest.append(len(losses))
        return merged_chances(losses, 2000, seed)

    report = ab.validate(fixed, RUBIN, max_predictors=2, calls=10, progressbar=False)
    report.assert_passed()
    assert max(longest) < 50_000
    assert "ignores draws" in report.not_tested["a row repeated 66,236 times"]


@pytest.mark.parametrize(("off", "passes"), [(0, True), (0.01, False), (0.002, False)])
def test_a_formula_is_not_taken_for_noisy_draws(off, passes):
    report = ab.validate(
        lambda losses, draws, seed: beta_formula(losses, off), max_predictors=2, max_rows=300
    )
    assert report.passed == passes
    assert "judged as a formula" in words(report)


def test_an_approximation_has_its_claim_tested():
    def normal(losses):
        gaps = losses[:, 1] - losses[:, 0]
        p = special.ndtr(gaps.sum() / np.sqrt((gaps**2).sum() + 2))
        return [p, 1 - p]

    def check(tolerance, **more):
        return ab.validate(normal, tolerance=tolerance, max_predictors=2, max_rows=2000, **more)

    assert check(0.05, min_rows=500)
    sparse = check(0.001, min_rows=500)  # 500 rows may still hold only three disagreements
    assert sparse.smallest_failure["losses"].shape[0] >= 500
    assert "beyond the tolerance of 0.001" in words(sparse)
    dense = np.repeat([[0, 1], [1, 0], [0, 0]], [210, 190, 100], axis=0)
    assert check(0.001, tables=[dense])


@pytest.mark.parametrize(
    "fn", [lambda losses: None, lambda losses, n, rng: None, lambda losses, draws, seed, k: None]
)
def test_a_wrong_signature_is_one_error(fn):
    with pytest.raises(ab.InputError, match=r"called as fn\(losses, draws=, seed=\)"):
        ab.validate(fn)


def test_a_square_reply_is_not_read_as_draws():
    report = ab.validate(lambda losses, draws, seed: np.eye(losses.shape[1]), **QUICK)
    assert "'pairwise'" in report.smallest_failure["reason"]


def test_a_prior_in_each_cell_can_be_declared():
    def as_in_the_paper(losses, draws, seed):
        return dirichlet_risks(losses, draws, seed, prior_strength=2.0 ** losses.shape[1])

    options = QUICK | {"draws": 3000, "max_predictors": 4}
    assert "prior_per_cell=1" in words(ab.validate(as_in_the_paper, **options))
    ab.validate(as_in_the_paper, prior_per_cell=1, **options).assert_passed()
    assert not ab.validate(dirichlet_risks, prior_per_cell=1, **options)


def in_place(losses, draws, seed):
    answer = chances(losses, draws, seed)
    losses[:] = 0
    return answer


def by_memory_order(losses, draws, seed):
    return chances(losses.ravel("K").reshape(losses.shape), draws, seed)


def in_its_own_type(losses, draws, seed):
    return chances(losses - losses[:, :1], draws, seed)


def with_one_buffer():
    buffers = {}

    def fn(losses, draws, seed):
        buffer = buffers.setdefault(losses.shape[1], np.empty(losses.shape[1]))
        buffer[:] = chances(losses, draws, seed)
        return buffer

    return fn


def cached_by_identity():
    cache = {}

    def fn(losses, draws, seed):
        return chances(cache.setdefault(id(losses), (losses, losses.copy()))[1], draws, seed)

    return fn


def overlapping(losses, draws, seed):
    bits = np.random.PCG64(0).advance(seed * len(losses))
    uniform = np.random.Generator(bits).random((draws, len(losses)))
    columns, which = np.unique(losses.astype(float), axis=1, return_inverse=True)
    return shared((-np.log1p(-uniform) @ (columns - columns[:, :1]))[:, which])


BREACHES = [
    (lambda losses, draws, seed: chances(losses, draws, seed or None), "a seed repeats its answer"),
    (lambda losses, draws, seed: chances(losses, draws, 3), "different seeds differ"),
    (overlapping, "different seeds differ"),
    (in_place, "the input survives"),
    (by_memory_order, "any layout gives the same answer"),
    (in_its_own_type, "any layout gives the same answer"),
    (with_one_buffer(), "no state leaks between calls"),
    (cached_by_identity(), "no state leaks between calls"),
    (
        lambda losses, draws, seed: chances(losses, draws // 2, seed),
        "the draws are worth their number",
    ),
]


@pytest.mark.parametrize(("fn", "clause"), BREACHES)
def test_a_breach_of_contract_is_a_finding_and_under_strict_a_failure(fn, clause):
    options = QUICK | {"draws": 2000, "calls": 40}
    report = ab.validate(fn, RUBIN, **options)
    report.assert_passed()
    assert list(report.findings) == [clause]
    table = ab.validate(fn, RUBIN, strict=True, **options).table
    assert list(table.index[~table["passed"]]) == [clause]


def test_a_careful_implementation_keeps_the_contract():
    report = ab.validate(chances, RUBIN, strict=True, draws=2000, **QUICK)
    report.assert_passed()
    assert (report.table["group"] == "contract").sum() == 6
