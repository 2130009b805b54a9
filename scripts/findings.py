"""Remakes the figures of docs/findings.md, and prints its tables: findings.py NAME..."""

import sys
import warnings
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from arviz_stats.base import array_stats
from arviz_stats.psense import power_scale_dataset
from scipy import optimize, signal, special, stats

from ab_pymc import conjugate, laboratory
from ab_pymc.inference.user_sampler import FlatDensity
from ab_pymc.render.figures import BLUE, GREY, ORANGE, VERMILION, new_axes, save_figure

FOLDER = Path(__file__).parents[1] / "docs" / "findings"
QUIET = {"random_seed": 0, "progressbar": False}
R_HATS = ["r_hat_classic", "r_hat_split", "r_hat_rank"]


def show(table: pd.DataFrame) -> None:
    """As a Markdown table."""
    rows = [[table.index.name or "", *table.columns], ["---"] + ["--:"] * table.shape[1]]
    for row in [*rows, *table.reset_index().to_numpy()]:
        print(f"| {' | '.join(map(str, row))} |")


def r_hat() -> None:
    """Chains made by formula, of which one has another scale or another centre."""

    def chains(rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal((4, 1000))
        noise[:, 1:] *= np.sqrt(1 - 0.3**2)
        return signal.lfilter([1], [1, -0.3], noise)

    def narrow(model: pm.Model, seed: int, faulty: bool) -> dict[str, np.ndarray]:
        x = chains(np.random.default_rng(seed))
        x[0] /= np.sqrt(3) if faulty else 1
        return {"x": x}

    def shifted(model: pm.Model, seed: int, faulty: bool) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(seed)
        x = chains(rng) / chains(rng)
        x[0] += 2 * faulty
        return {"x": x}

    with pm.Model() as normal:
        pm.Normal("x")
    with pm.Model() as cauchy:
        pm.Cauchy("x", 0, 1)
    cases = {
        "normal; one chain has a third of the variance": (normal, stats.norm(), narrow),
        "Cauchy; one chain is shifted by 2": (cauchy, stats.cauchy(), shifted),
    }
    figure, panels = plt.subplots(2, 3, figsize=(10, 4.8), layout="constrained", sharex="row")
    rows = {}
    for (case, (model, exact, sampler)), own in zip(cases.items(), panels, strict=True):
        target = laboratory.Target(case, model, {"x": exact})
        table = laboratory.study(
            target, sampler, 200, grid={"faulty": [False, True]}, **QUIET
        ).table
        edges = np.linspace(0.998, table["r_hat_rank"].max() + 0.003, 70)
        for faulty, runs in table.groupby("faulty"):
            alarms = (runs[R_HATS] > 1.01).sum()
            rows[case if faulty else f"{case.partition(';')[0]}; no fault"] = alarms
            for name, axes in zip(R_HATS, own, strict=True):
                colour, text = (VERMILION, "one faulty chain") if faulty else (BLUE, "no fault")
                axes.hist(runs[name], edges, color=colour, alpha=0.6, label=text)
                axes.axvline(1.01, color=GREY, ls="--", lw=1)
                axes.set(xlabel=name, yticks=[])
                axes.spines[["top", "right", "left"]].set_visible(False)
        own[1].set_title(case)
    panels[0, 0].legend(frameon=False)
    show(pd.DataFrame(rows).T.rename_axis("chains"))
    save_figure(figure, FOLDER / "r-hat.png")


def best_normal(logp, grad, start, draws, seed):
    """The independent normal distributions that ADVI aims at, found without noisy steps."""
    rng, size = np.random.default_rng(seed), start.shape[1]
    noise = special.ndtri(stats.qmc.Sobol(size, rng=rng).random(2048))

    def loss(both: np.ndarray) -> tuple[float, np.ndarray]:
        steps = np.exp(both[size:]) * noise
        slopes = grad(both[:size] + steps)
        gradient = np.append(slopes.mean(axis=0), (slopes * steps).mean(axis=0) + 1)
        return -logp(both[:size] + steps).mean() - both[size:].sum(), -gradient

    both = optimize.minimize(loss, np.append(start[0], -np.ones(size)), jac=True).x
    return both[:size] + np.exp(both[size:]) * rng.standard_normal((len(start), draws, size))


def pareto_k(model: pm.Model, full_rank: bool):
    """Of the ratios of the model's density to that of the normal fit, as in Yao et al. (2018)."""
    density = FlatDensity(model)
    (free,) = model.free_RVs

    def diagnostic(idata) -> float:
        draws = idata["posterior"][free.name].stack(all=["chain", "draw"]).T.to_numpy()
        x = model.rvs_to_transforms[free].forward(pt.constant(draws)).eval(mode="FAST_COMPILE")
        fit = stats.multivariate_normal(x.mean(axis=0), np.cov(x.T) if full_rank else x.var(axis=0))
        logs = density.logp(x) - fit.logpdf(x)
        return array_stats.pareto_khat(np.exp(logs - logs.max())[None], r_eff=1, tail="right")

    return diagnostic


def advi() -> None:
    """Draws that pass every diagnostic of chains, and are wrong."""
    forms = {
        "Dirichlet": laboratory.targets()["two-predictors"],
        "Gamma": laboratory.targets()["loss-vector-gamma"].turned(empty_cells=0),
    }
    fits = {
        "ADVI": ("advi", {}),
        "the optimum of ADVI": (best_normal, {}),
        "full-rank ADVI": ("advi", {"full_rank": True}),
    }
    rows, edges, (figure, axes) = {}, np.linspace(-0.08, 0.16, 61), new_axes(7, 3.4)
    for (form, target), colour in zip(forms.items(), (VERMILION, ORANGE), strict=True):
        for label, (sampler, settings) in fits.items():
            own = {"k": (pareto_k(target.model(), "full_rank" in settings), ">", 0.7)}
            study = laboratory.study(
                target, sampler, 10, diagnostics=own, keep_draws=True, **settings, **QUIET
            )
            runs, answers = study.table, study.answers.query("answer == 'Pr(f1 beats f2)'")
            rows[f"{form}: {label}"] = {
                "Pr(f1 beats f2)": "{:.3f} to {:.3f}".format(*answers["estimate"].quantile([0, 1])),
                "wrong": runs["wrong"].sum(),
                "R-hat or ESS": ((runs["r_hat_rank"] > 1.01) | (runs["ess_bulk"] < 400)).sum(),
                "k above 0.7": (runs["k"] > 0.7).sum(),
                "k": "{:.2f} to {:.2f}".format(*runs["k"].quantile([0, 1])),
            }
            print(form, label, rows[f"{form}: {label}"], file=sys.stderr, flush=True)
            if sampler is best_normal:
                leads = [x["posterior"]["risk"].diff("predictor") for x in study.idata]
                how = {"color": colour, "histtype": "step", "lw": 1.5, "label": f"{form} form"}
                axes.hist(np.ravel(leads), edges, density=True, **how)
    q = np.random.default_rng(0).dirichlet([151, 15, 7, 31], 1_000_000)
    exact = np.histogram(q[:, 1] - q[:, 2], edges, density=True)[0]
    axes.plot((edges[1:] + edges[:-1]) / 2, exact, color="black", label="the posterior")
    axes.axvline(0, color=GREY, lw=1)
    axes.set(xlabel="risk of f2 less risk of f1", ylabel="density")
    axes.legend(frameon=False, title="ADVI's optimum")
    show(pd.DataFrame(rows).T.rename_axis("fit"))
    save_figure(figure, FOLDER / "advi.png")


def loo() -> None:
    """PSIS against the exact leave-one-out scores, as one of ten observations moves away."""
    prior, found = conjugate.NormalKnownVariance(0, 10, 1), []
    for seed, outlier in enumerate(np.linspace(0, 25, 101)):
        x = np.append(special.ndtri((np.arange(9) + 0.5) / 9), outlier)
        tree = prior.to_arviz(x, draws=1000, random_seed=seed, progressbar=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Estimated shape parameter")  # the very subject here
            estimate = az.loo(tree, pointwise=True)
        exact = [prior.log_evidence(x) - prior.log_evidence(np.delete(x, i)) for i in range(10)]
        errors = estimate.elpd_i.to_numpy() - exact
        found.append(pd.DataFrame({"k": estimate.pareto_k.to_numpy(), "error": errors}))
    points = pd.concat(found)
    names = ["below 0.5", "0.5 to 0.7", "0.7 to 1", "above 1"]
    bins = pd.cut(points["k"], [-np.inf, 0.5, 0.7, 1, np.inf], labels=names).rename("Pareto k")
    size = points["error"].abs().groupby(bins.to_numpy(), observed=True)
    table = pd.DataFrame(
        {"scores": size.size(), "median error": size.median(), "largest": size.max()}
    )
    table["too high"] = (points["error"] > 0).groupby(bins.to_numpy(), observed=True).mean()
    show(table.reindex(names).round(3).rename_axis("Pareto k"))
    figure, axes = new_axes(7, 3.6)
    axes.scatter(points["k"], points["error"].abs(), 9, BLUE, alpha=0.6, lw=0)
    axes.axvline(0.7, color=ORANGE, label="ArviZ warns from here")
    axes.set(xlabel="Pareto k", ylabel="true error of a log score", yscale="log", ylim=(1e-5, None))
    axes.legend(frameon=False)
    save_figure(figure, FOLDER / "loo.png")


def power_scaling() -> None:
    """ArviZ's reweighted draws, against the Beta distribution that each power really gives."""
    won, lost, powers = 16, 4, np.geomspace(1 / 8, 8, 13)

    def scaled(a: float, prior: float, likelihood: float):
        return stats.beta(
            1 + prior * (a - 1) + likelihood * won, 1 + prior * (a - 1) + likelihood * lost
        )

    def sensitivity(a: float, group: str) -> float:
        """The cumulative Jensen-Shannon distance per doubling, over the range of 10,000 draws."""
        base, slopes = scaled(a, 1, 1), []
        x = np.linspace(*base.ppf([1e-4, 1 - 1e-4]), 20001)
        for power in (0.99, 1.01):
            other = scaled(a, power, 1) if group == "prior" else scaled(a, 1, power)
            distances = []
            for p, q in [(base.cdf(x), other.cdf(x)), (base.sf(x), other.sf(x))]:
                apart = special.rel_entr(p, (p + q) / 2) + special.rel_entr(q, (p + q) / 2)
                distances.append(np.sqrt(max(apart.sum(), 0) / np.log(2) / (p + q).sum()))
            slopes.append(max(distances) / abs(np.log2(power)))
        return float(np.mean(slopes))

    def mean_at(tree, power: float) -> float:
        both = power_scale_dataset(tree, "prior", (power, 1.01), ["chain", "draw"], None, None)
        return float(getattr(draws := both.isel(alpha=0), "p", draws).mean())

    rows, (figure, axes) = {}, new_axes(7, 3.6)
    for a, colour in [(2, BLUE), (10, ORANGE), (50, VERMILION)]:
        family, row = conjugate.BetaBinomial(a, a), rows.setdefault(f"Beta({a}, {a})", {})
        how = {"progressbar": False}
        trees = [family.to_arviz(won, won + lost, random_seed=seed, **how) for seed in range(40)]
        for group in ("prior", "likelihood"):
            found, exact = (
                [az.psense(x, group=group)["p"].item() for x in trees],
                sensitivity(a, group),
            )
            row[f"{group}, exact"] = f"{exact:.3f}"
            row[f"{group}, ArviZ"] = "{:.3f} ({:.3f} to {:.3f})".format(
                *np.quantile(found, [0.5, 0, 1])
            )
        others = powers[powers != 1]
        means = np.array([[mean_at(tree, power) for power in others] for tree in trees])
        axes.plot(powers, [scaled(a, power, 1).mean() for power in powers], color=colour)
        axes.vlines(others, means.min(axis=0), means.max(axis=0), color=colour)
        axes.plot(others, np.median(means, axis=0), "o", color=colour, label=f"Beta({a}, {a})")
    axes.set(xscale="log", xlabel="power of the prior", ylabel="posterior mean")
    axes.set_xticks(powers[::2], ["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    axes.minorticks_off()
    axes.legend(frameon=False, title="prior")
    show(pd.DataFrame(rows).T.rename_axis("prior"))
    save_figure(figure, FOLDER / "power-scaling.png")


def check() -> None:
    """The picture of docs/checking.md."""
    careless = {"p": np.random.default_rng(0).beta(17, 11, (4, 1000))}
    save_figure(
        conjugate.BetaBinomial(3, 5).check(7, 10, idata=careless).plot(), FOLDER / "check.png"
    )


if __name__ == "__main__":
    # ArviZ calls a few functions by names that xarray is retiring.
    warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")
    known = {f.__name__.replace("_", "-"): f for f in (r_hat, advi, loo, power_scaling, check)}
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(known):
        sys.exit(f"Name one or more of: {' '.join(known)}")
    for chosen in sys.argv[1:]:
        known[chosen]()
