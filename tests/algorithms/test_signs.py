from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from ab_pymc import DataWarning, InputError
from ab_pymc.algorithms import sign, signed_rank, signs

# Whole numbers, so that many differences and means of two fall on the rope's ends.
GAPS = np.array([-6.0, -3, -3, -2, -1, -1, 0, 0, 1, 1, 2, 5])
ZERO = np.zeros(12)


def three(result):
    return [result.first, result.equivalent, result.second]


@pytest.mark.parametrize("masses", [(3, 1), (1, 1), (1, 30), (520, 480), (50_000, 50_300)])
def test_quadrature_is_the_beta_tail_for_two_parts(masses):
    found = signs.probability_largest(np.array([masses[0], 0.0, masses[1]]))
    exact = special.betainc(masses[1], masses[0], 0.5)
    assert found == pytest.approx([exact, 0, 1 - exact], abs=1e-10)


def test_sign_is_exact_for_three_parts():
    # Of Gamma(2), Gamma(1) and Gamma(1), the first is the largest with probability 11/18.
    result = sign([-5, -5, 5], [0, 0, 0], rope=1)
    assert three(result) == pytest.approx([11 / 18, 7 / 36, 7 / 36])
    assert result.mcse == 0


@pytest.mark.parametrize("rope", [0, 0.5, 1])
@pytest.mark.parametrize("gaps", [GAPS, -GAPS])
def test_cumulative_sums_give_the_sum_over_all_ordered_pairs(gaps, rope):
    values = np.append(0, gaps)
    means = (values[:, None] + values) / 2
    below, above = np.heaviside(-rope - means, 0.5), np.heaviside(means - rope, 0.5)
    weights = np.random.default_rng(0).dirichlet(np.ones(13), 5)
    expected = np.einsum("di,kij,dj->dk", weights, [below, 1 - below - above, above], weights)
    rule = signs.of_pair_means(signed_rank(gaps, ZERO, rope=rope, draws=1).differences)
    assert rule(3 * weights.T) == pytest.approx(expected)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("test", "expected"), [(sign, [0.263, 0.135, 0.602]), (signed_rank, [0.230, 0.007, 0.763])]
)
def test_values_from_baycomp(benavoli, test, expected):
    means = benavoli.groupby("dataset").mean()
    result = test(means["nbc"], means["j48"], rope=1, higher_is_better=True, random_seed=0)
    its_error = np.sqrt(0.25 / 50_000)
    assert three(result) == pytest.approx(expected, abs=3 * np.hypot(result.mcse, its_error))


@pytest.mark.parametrize("test", [sign, signed_rank])
class TestBoth:
    @pytest.mark.slow
    def test_mcmc_agrees_and_the_check_can_fail(self, test):
        result = test(GAPS, ZERO, rope=1, random_seed=0)
        assert result.check(random_seed=1, progressbar=False).passed
        wrong = replace(result, shares=test(GAPS, ZERO, rope=1.5, random_seed=0).shares[..., ::-1])
        assert not wrong.check(random_seed=1, progressbar=False).passed

    def test_swapping_is_exact(self, test):
        forward = three(test(GAPS, ZERO, rope=1, random_seed=0))
        assert three(test(ZERO, GAPS, rope=1, random_seed=0)) == pytest.approx(forward[::-1])

    def test_rounding_moves_nothing_across_the_rope(self, test):
        percent = test(80 + GAPS, 80 + ZERO, rope=1, random_seed=0)
        fraction = test((80 + GAPS) / 100, (80 + ZERO) / 100, rope=0.01, random_seed=0)
        assert three(fraction) == three(percent)

    @pytest.mark.parametrize("rope", [0, 1])
    def test_identical_scores_are_equivalent(self, test, rope):
        assert three(test(GAPS, GAPS, rope=rope)) == [0, 1, 0]

    def test_a_gap_drops_its_data_set(self, test):
        with pytest.warns(DataWarning, match="missing"):
            gappy = test([np.nan, *GAPS], [1, *ZERO], random_seed=0)
        assert three(gappy) == three(test(GAPS, ZERO, random_seed=0))

    def test_data_sets_in_two_units_warn(self, test):
        with pytest.warns(DataWarning, match="data set 3 look like fractions"):
            test([80, 70, 0.9, *(80 + GAPS)], [81, 72, 0.8, *(80 + ZERO)], higher_is_better=True)

    def test_one_data_set_and_fold_scores_are_refused(self, test):
        with pytest.raises(InputError, match="only one data set"):
            test([1], [2])
        with pytest.raises(InputError, match="one mean score for each data set"):
            test([GAPS, GAPS], [ZERO, ZERO])
