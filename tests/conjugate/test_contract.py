"""What every family promises, tested by exact identities wherever there is one."""

import dataclasses
import pickle
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytensor
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy import stats

from ab_pymc import InputError, conjugate
from tests import judged
from tests.conjugate.cases import CASES, every_family, part

UNCOMPILED = Mode(linker="py", optimizer="fast_compile")


def points(family, size=5):
    return family._draw(np.random.default_rng(1), size)


def test_every_family_has_a_case():
    assert {type(prior).__name__ for prior, _ in CASES} == set(conjugate.__all__) - {
        "Family",
        "Joint",
    }


@every_family
def test_batches_give_the_same_as_one_update(prior, data):
    first, second = part(data, slice(1)), part(data, slice(1, None))
    once, twice = prior.update(**data), prior.update(**first).update(**second)
    assert type(once) is type(prior)
    for name, value in once._constants().items():
        assert_allclose(twice._constants()[name], value, rtol=1e-12)
    in_turn = prior.log_evidence(**first) + prior.update(**first).log_evidence(**second)
    assert in_turn == pytest.approx(prior.log_evidence(**data), rel=1e-12)


@every_family
def test_no_data_gives_the_prior(prior, data):
    for nothing in ({}, part(data, slice(0)), dict.fromkeys(data, ())):
        assert prior.update(**nothing) == prior
        assert prior.log_evidence(**nothing) == 0
    assert prior.update(**data) != prior


@every_family
def test_bayes_rule_holds_at_every_point(prior, data):
    at = points(prior)
    joint = prior._log_density(at) + prior._log_likelihood(at, prior._data(**data)).sum(axis=1)
    assert_allclose(joint - prior.update(**data)._log_density(at), prior.log_evidence(**data))


@every_family
@pytest.mark.parametrize("form", ["tuned", "textbook"])
def test_pymc_log_density_minus_log_posterior_is_the_log_evidence(prior, data, form):
    model, posterior = prior.model(**data, form=form), prior.update(**data)
    values = model.replace_rvs_by_values([model[name] for name in prior._PARAMETERS])
    outputs = [model.logp(jacobian=False), *values]
    evaluate = pytensor.function(model.value_vars, outputs, mode=UNCOMPILED)
    for point in unconstrained_points(model, posterior):
        log_density, *found = evaluate(*point)
        at = {name: x[None] for name, x in zip(prior._PARAMETERS, found, strict=True)}
        gap = log_density - posterior._log_density(at)[0]
        assert gap == pytest.approx(prior.log_evidence(**data), abs=1e-7)


def unconstrained_points(model, family):
    at = points(family)
    transforms = [(rv, model.rvs_to_transforms[rv]) for rv in model.free_RVs]
    outputs = [how.forward(rv, *rv.owner.inputs) if how else rv for rv, how in transforms]
    forward = pytensor.function(model.free_RVs, outputs, mode=UNCOMPILED)
    return [forward(*(at[rv.name][i] for rv in model.free_RVs)) for i in range(5)]


@every_family
def test_transforms_invert_and_have_the_right_jacobian(prior, data):
    model, posterior = prior.model(**data), prior.update(**data)
    outputs = [model.logp() - model.logp(jacobian=False)]
    outputs += model.replace_rvs_by_values(model.free_RVs)
    evaluate = pytensor.function(model.value_vars, outputs, mode=UNCOMPILED)
    point = unconstrained_points(model, posterior)[0]
    log_jacobian, *values = evaluate(*point)
    for rv, value in zip(model.free_RVs, values, strict=True):
        assert_allclose(value, points(posterior)[rv.name][0])

    def free_entries(flat):
        pieces = np.split(flat, np.cumsum([z.size for z in point])[:-1])
        found = evaluate(*(p.reshape(z.shape) for p, z in zip(pieces, point, strict=True)))[1:]
        entries = [x[np.tril_indices(len(x))] if x.ndim == 2 else x.ravel() for x in found]
        return np.concatenate(entries)[: len(flat)]  # the last of a simplex is not free

    flat = np.concatenate([z.ravel() for z in point])
    steps = 1e-5 * np.eye(len(flat))
    slopes = [(free_entries(flat + h) - free_entries(flat - h)) / 2e-5 for h in steps]
    assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@every_family
def test_the_predictive_is_the_evidence_of_one_more_observation(prior, data):
    last = part(data, -1)
    value = last[prior._OBSERVED]
    design = [x for name, x in last.items() if name != prior._OBSERVED]
    if isinstance(prior, conjugate.DirichletMultinomial):
        design = [value.sum()]
    predictive = prior.predictive(*design)
    log_density = getattr(predictive, "logpmf" if value.dtype.kind == "i" else "logpdf")
    assert_allclose(log_density(value), prior.log_evidence(**last))


@every_family
def test_direct_draws_follow_the_marginals_and_their_dependence(prior, data):
    posterior = prior.update(**data)
    draws = points(posterior, 20_000)
    quantities = posterior._quantities(draws)
    probes = {name: (quantities[name], exact) for name, exact in posterior.marginals.items()}
    probes |= posterior._probes(draws)
    for name, (values, exact) in probes.items():
        assert stats.kstest(values, exact.cdf).pvalue > 0.001 / len(probes), name


@every_family
def test_simulated_data_leave_the_truth_uniformly_ranked(prior, data):
    rng, like = np.random.default_rng(2), prior._data(**data)
    truths, ranks = prior._draw(rng, 150), []
    for i in range(150):
        simulated = prior._simulate({name: x[i] for name, x in truths.items()}, like, rng)
        marginals = prior.update(**simulated).marginals
        ranks.append([marginals[name].cdf(x[i]) for name, x in prior._quantities(truths).items()])
    assert stats.kstest(ranks, "uniform").pvalue.min() > 0.001 / len(ranks[0])


@every_family
def test_summaries_and_intervals(prior, data):
    posterior = prior.update(**data)
    summary, interval = posterior.summary(0.9), posterior.interval(0.9)
    for name, marginal in posterior.marginals.items():
        assert_allclose(marginal.cdf(interval.loc[name]), [0.05, 0.95])
        mode, step = summary.loc[name, "mode"], summary.loc[name, "sd"] / 100
        assert marginal.pdf(mode) > marginal.pdf([mode - step, mode + step]).max()
    with pytest.raises(InputError, match="probability must be"):
        posterior.interval(95)


@every_family
def test_the_joint_distribution_has_the_moments_of_its_draws(prior, data):
    posterior = prior.update(**data)
    joint, draws, found = posterior.distribution, points(posterior, 20_000), []
    moments = joint.mean(), joint.var()
    if len(prior._PARAMETERS) == 1:
        moments = [[moment] for moment in moments]
    for name, means, variances in zip(prior._PARAMETERS, *moments, strict=True):
        columns = draws[name].reshape(20_000, -1).T
        for x, mean, variance in zip(columns, np.ravel(means), np.ravel(variances), strict=True):
            found.append(judged.mean(x, mean))
            found.append(judged.mean((x - mean) ** 2, variance))
    assert judged.judged(found).passed


@every_family
def test_a_bayes_factor_is_a_ratio_of_evidences(prior, data):
    other = prior.update(**data)
    expected = prior.log_evidence(**data) - other.log_evidence(**data)
    assert prior.log_bayes_factor(other, **data) == expected < 0
    unrelated = CASES[2 if isinstance(prior, conjugate.BetaBinomial) else 0][0]
    with pytest.raises(InputError, match="same kind of data"):
        prior.log_bayes_factor(unrelated, **data)


@every_family
def test_the_model_is_prior_and_likelihood_with_named_dimensions(prior, data):
    model = prior.model(**data)
    assert {rv.name for rv in model.free_RVs} == set(prior._PARAMETERS)
    assert [rv.name for rv in model.observed_RVs] == [prior._OBSERVED]
    assert not model.potentials
    for rv in model.basic_RVs:
        assert len(model.named_vars_to_dims.get(rv.name, ())) == rv.ndim


@every_family
def test_the_textbook_model_has_nothing_of_ours_in_it(prior, data):
    model = prior.model(**data, form="textbook")
    parts = [*(rv.owner.op for rv in model.basic_RVs), *model.rvs_to_transforms.values()]
    assert not [each for each in parts if "ab_pymc" in type(each).__module__]
    assert not [each for each in parts if "Custom" in str(type(each).__mro__)]
    with pytest.raises(InputError, match="form must be"):
        prior.model(**data, form="plain")


@every_family
def test_the_model_samples_its_prior_predictive(prior, data):
    import pymc as pm

    model = prior.model(**data)
    drawn = pm.draw(model.basic_RVs, 400, random_seed=0, mode=UNCOMPILED)
    drawn = {rv.name: values for rv, values in zip(model.basic_RVs, drawn, strict=True)}
    assert drawn[prior._OBSERVED].shape[1:] == np.shape(data[prior._OBSERVED])
    for name, values in prior._quantities(drawn).items():
        assert stats.kstest(values, prior.marginals[name].cdf).pvalue > 0.001 / len(prior.marginals)


@every_family
def test_a_family_is_a_frozen_record(prior, data):
    posterior = prior.update(**data)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(posterior, next(iter(posterior._fields())), 1)
    assert pickle.loads(pickle.dumps(posterior)) == posterior
    assert type(prior)(**posterior._fields()) in {posterior}
    assert not any(x.flags.writeable for x in posterior._fields().values() if np.ndim(x))


@every_family
@pytest.mark.parametrize("bad", [np.nan, np.inf, "many"])
def test_bad_parameters_and_data_are_refused_by_name(prior, data, bad):
    for name in prior._fields():
        with pytest.raises(InputError, match=f"^{name}"):
            dataclasses.replace(prior, **{name: bad})
    for name, values in data.items():
        spoilt = np.array(values, dtype=object)
        spoilt.flat[-1] = bad
        with pytest.raises(InputError, match=f"^{name}"):
            prior.update(**data | {name: spoilt})
    with pytest.raises(InputError, match=r"takes data as.*seed"):
        prior.check(**data, seed=1)


@every_family
def test_the_plot_shows_each_marginal(prior, data):
    figure = prior.plot(**data, sample=False)
    plt.close(figure)
    for axes, (name, exact) in zip(
        figure.axes, prior.update(**data).marginals.items(), strict=True
    ):
        curves = {line.get_label(): line.get_data() for line in axes.lines}
        x, density = curves["posterior"]
        assert axes.get_xlabel() == name
        assert_allclose(density, exact.pdf(x))
        product = curves["prior"][1] * curves["likelihood (scaled)"][1]
        assert_allclose(product / product.sum(), density / density.sum(), atol=1e-12)


def test_closed_forms_load_no_heavy_library():
    code = (
        "import sys; from ab_pymc import classical, conjugate\n"
        "conjugate.NormalWishart([0, 0], 1, 2, 1).update([[1, 2]]).summary()\n"
        "repr(classical.learn([[0, 1]], [0], classical.LabelFlips()))\n"
        "assert not {'pymc', 'pytensor', 'nutpie', 'arviz', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
