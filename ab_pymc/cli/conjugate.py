"""``ab-pymc conjugate``: update a prior on one number, and check the result by MCMC."""

from typing import Any

import click

from ab_pymc.cli.common import (
    Decorator,
    check_option,
    exit_unless,
    idata_option,
    json_option,
    options,
    prepare_plot,
    print_json,
    sampling_options,
    tuning_options,
    var_names_option,
)
from ab_pymc.errors import InputError


class _Numbers(click.ParamType):
    name = "numbers"

    def convert(self, value: Any, param: Any, ctx: click.Context | None) -> list[float]:
        try:
            return [float(word) for word in value.split(",")]
        except ValueError:
            self.fail(f"{value!r} is not a list of numbers, such as 1,2,3.", param, ctx)


def _data(name: str, meaning: str, *, required: bool = True) -> Decorator:
    return click.option(
        name,
        type=_Numbers(),
        required=required,
        multiple=True,  # or all but the last of a repeated option would be dropped unseen
        callback=lambda _, __, lists: [number for numbers in lists for number in numbers],
        help=meaning,
    )


def _prior(name: str, meaning: str, default: float | None = None) -> Decorator:
    if default is None:
        return click.option(name, type=float, required=True, help=meaning)
    return click.option(name, default=default, show_default=True, help=meaning)


_observations = _data("--x", "The observations, such as 1.2,0.7,3.")
_shape = _prior("--alpha", "Prior shape of the variance.")
_scale = _prior("--beta", "Prior scale of the variance.")
_shared = options(
    click.option(
        "--probability", default=0.95, show_default=True, help="Probability of the interval."
    ),
    click.option("--plot", metavar="FILE", help="Save the plot (.png, .svg or .pdf)."),
    check_option,
    click.option("--evidence", is_flag=True, help="Check the log evidence too, by SMC."),
    idata_option,
    var_names_option,
    sampling_options,
    tuning_options,
    json_option,
)


@click.group("conjugate")
def command() -> None:
    """Update a conjugate prior, and check it by MCMC.

    \b
    Example:
      ab-pymc conjugate beta-binomial --successes 7 --trials 10
    """


@command.command("beta-binomial")
@_data("--successes", "One count, or several such as 7,4.")
@_data("--trials", "The trials behind each count.")
@_prior("--alpha", "Prior successes.", 1.0)
@_prior("--beta", "Prior failures.", 1.0)
@_shared
def _beta_binomial(successes: list[float], trials: list[float], **rest: Any) -> None:
    """A probability of success."""
    _run("BetaBinomial", {"successes": successes, "trials": trials}, **rest)


@command.command("gamma-poisson")
@_data("--counts", "One count, or several such as 3,0,5.")
@_data("--exposure", "The exposure behind each count.  [default: 1]", required=False)
@_prior("--alpha", "Prior shape: imaginary events.")
@_prior("--beta", "Prior rate (not scale): imaginary exposure.")
@_shared
def _gamma_poisson(counts: list[float], exposure: list[float], **rest: Any) -> None:
    """A rate of events."""
    _run("GammaPoisson", {"counts": counts, "exposure": exposure or 1}, **rest)


@command.command("normal-known-variance")
@_observations
@_prior("--mu", "Prior mean of the unknown mean.")
@_prior("--sd", "Its prior standard deviation (not variance).")
@_prior("--noise-sd", "Known standard deviation of an observation.")
@_shared
def _normal_known_variance(x: list[float], **rest: Any) -> None:
    """The mean of normal data."""
    _run("NormalKnownVariance", {"x": x}, **rest)


@command.command("normal-known-mean")
@_observations
@_shape
@_scale
@_prior("--known-mean", "Known mean of an observation.")
@_shared
def _normal_known_mean(x: list[float], **rest: Any) -> None:
    """The variance of normal data."""
    _run("NormalKnownMean", {"x": x}, **rest)


@command.command("normal-inverse-gamma")
@_observations
@_prior("--mu", "Prior mean of the unknown mean.")
@_prior("--kappa", "How many observations --mu is worth.")
@_shape
@_scale
@_shared
def _normal_inverse_gamma(x: list[float], **rest: Any) -> None:
    """The mean and the variance of normal data."""
    _run("NormalInverseGamma", {"x": x}, **rest)


def _run(
    family: str,
    data: dict[str, Any],
    *,
    probability: float,
    plot: str | None,
    check: bool,
    evidence: bool,
    idata: tuple[str, ...],
    var_names: dict[str, Any],
    tune: int | None,
    target_accept: float | None,
    draws: int,
    chains: int,
    random_seed: int | None,
    progressbar: bool,
    as_json: bool,
    **parameters: float,
) -> None:
    from ab_pymc import conjugate
    from ab_pymc.inference.check import check_blocks, check_json
    from ab_pymc.inference.diagnostics import diagnostics_blocks, diagnostics_json
    from ab_pymc.inference.sampling import Sampling
    from ab_pymc.render.blocks import print_blocks

    if (evidence or idata) and not check:
        flag = "--idata" if idata else "--evidence"
        raise InputError(f"{flag} is part of the check. Leave out --no-check.")
    prior = getattr(conjugate, family)(**parameters)
    problem = prior._problem(**data)
    sampling = Sampling.of(draws, chains, random_seed, progressbar, tune, target_accept)
    verdict = None
    if idata or var_names:
        verdict = prior.check(**data, idata=idata or None, var_names=var_names, evidence=evidence)
    blocks, content = problem.blocks(probability), problem.json(probability)
    save_plot = None if plot is None else prepare_plot(plot, idata)
    if not as_json:  # the exact answer need not wait for the sampler
        print_blocks(blocks)
    fit = problem.fit(sampling) if check and verdict is None else None
    verdict = verdict if fit is None else fit.check(evidence)
    if as_json:
        content["seed"] = None if fit is None else sampling.seed
        content["diagnostics"] = diagnostics_json(None if fit is None else fit.diagnostics)
        print_json(content | {"check": None if verdict is None else check_json(verdict)})
    elif verdict is not None:
        click.echo()
        print_blocks([*check_blocks(verdict), *diagnostics_blocks(fit and fit.diagnostics)])
    if save_plot:
        save_plot(verdict.plot() if idata and verdict is not None else problem.plot(fit))
    exit_unless(verdict is None or verdict.passed)
