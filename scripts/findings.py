"""Remakes the figures of docs/findings.md, and prints its tables: findings.py NAME..."""

import sys
import warnings
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.psense import power_scale_dataset
from scipy import signal, special, stats

from ab_pymc import conjugate, laboratory
from ab_pymc.render.figures import BLUE, GREY, ORANGE, VERMILION, new_axes, save_figure

FOLDER = Path(__file__).parents[1] / "docs" / "findings"
QUIET = {"random_seed": 0, "progressbar": False}
DIAGNOSTICS = [
    "r_hat_classic",
    "r_hat_split",
    "r_hat_rank",
    "ess_bulk",
    "ess_tail",
    "divergences",
    "bfmi",
    "any",
]
FAULTS = {
    "none": ("two-predictors", "nuts", {}),
    "too few draws": ("two-predictors", "nuts", {"draws": 20}),
    "a slow walk on a ridge": ("correlated-regression", "metropolis", {"tune": 500}),
    "a funnel": ("funnel", "nuts", {}),
    "two modes": ("two-modes", "nuts", {}),
    "heavy tails": ("heavy-tails", "nuts", {}),
    "a hard boundary": ("boundary", "nuts", {}),
    "empty cells": ("loss-vector-textbook", "nuts", {"empty_cells": 28}),
    "an approximation": ("two-predictors", "advi", {}),
}


def show(table: pd.DataFrame) -> None:
    """As a Markdown table."""
    rows = [[table.index.name or "", *table.columns], ["---"] + ["--:"] * table.shape[1]]
    for row in [*rows, *table.reset_index().to_numpy()]:
        print(f"| {' | '.join(map(str, row))} |")


def scorecard() -> None:
    """Every diagnostic at its usual threshold, by kind of fault."""
    rows, studies = {}, []
    for fault, (target, sampler, settings) in FAULTS.items():
        study = laboratory.study(target, sampler, 100, **QUIET, **settings)
        card = study.scorecard().set_index("diagnostic")
        wrong, right = (
            (card[f"alarms_when_{kind}"] * card[f"{kind}_runs"]).fillna(0).round().astype(int)
            for kind in ("wrong", "right")
        )
        cells = (wrong.astype(str) + " / " + right.astype(str)).where(
            card["wrong_runs"] + card["right_runs"] > 0, ""
        )
        runs = f"{card['wrong_runs'].max()} / {card['right_runs'].max()}"
        rows[fault] = {"runs": runs, **cells, "covered": f"{study.table['covered'].mean():.0%}"}
        studies.append(study)
        print(fault, rows[fault], file=sys.stderr, flush=True)
    show(pd.DataFrame(rows).T.rename_axis("fault"))
    tables = [
        pd.concat(each) for each in zip(*((s.table, s.answers) for s in studies), strict=True)
    ]
    together = laboratory.Study(
        *(table.reset_index(drop=True) for table in tables),
        "nine settings",
        "three samplers",
        (),
        0,
    )
    show(together.scorecard().set_index("diagnostic").round(2))
    save_figure(together.plot("alarms"), FOLDER / "scorecard-alarms.png")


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
            alarms = (runs[DIAGNOSTICS[:3]] > 1.01).sum()
            rows[case if faulty else f"{case.partition(';')[0]}; no fault"] = alarms
            for name, axes in zip(DIAGNOSTICS[:3], own, strict=True):
                colour, text = (VERMILION, "one faulty chain") if faulty else (BLUE, "no fault")
                axes.hist(runs[name], edges, color=colour, alpha=0.6, label=text)
                axes.axvline(1.01, color=GREY, ls="--", lw=1)
                axes.set(xlabel=name, yticks=[])
                axes.spines[["top", "right", "left"]].set_visible(False)
        own[1].set_title(case)
    panels[0, 0].legend(frameon=False)
    show(pd.DataFrame(rows).T.rename_axis("chains"))
    save_figure(figure, FOLDER / "r-hat.png")


def advi() -> None:
    """Draws that pass every diagnostic, and are wrong."""
    figure, axes = new_axes(7, 3.4)
    rows, edges = {}, np.linspace(-0.08, 0.16, 61)
    gamma = laboratory.targets()["loss-vector-gamma"].turned(empty_cells=0)
    for label, target, sampler, colour in [
        ("NUTS", "two-predictors", "nuts", BLUE),
        ("ADVI, Dirichlet form", "two-predictors", "advi", VERMILION),
        ("ADVI, Gamma form", gamma, "advi", ORANGE),
    ]:
        run = laboratory.run(target, sampler, criticism=False, **QUIET)
        answer, chains = run.table.iloc[0], run.diagnostics
        rows[label] = {
            "Pr(f1 beats f2)": f"{answer['estimate']:.3f}",
            "claimed error": f"{answer['mcse']:.3f}",
            "exact": f"{answer['exact']:.3f}",
            "R-hat": f"{chains.table['r_hat'].max():.3f}",
            "least ESS": f"{chains.least_ess:,.0f}",
        }
        lead = run.idata["posterior"]["risk"].diff("predictor").to_numpy().ravel()
        axes.hist(lead, edges, density=True, color=colour, histtype="step", lw=1.5, label=label)
    q = np.random.default_rng(0).dirichlet([151, 15, 7, 31], 1_000_000)
    exact = np.histogram(q[:, 1] - q[:, 2], edges, density=True)[0]
    axes.plot((edges[1:] + edges[:-1]) / 2, exact, color="black", label="a million exact draws")
    axes.axvline(0, color=GREY, lw=1)
    axes.set(xlabel="risk of f2 less risk of f1", ylabel="density")
    axes.legend(frameon=False)
    show(pd.DataFrame(rows).T.rename_axis("sampler"))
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

    rows, (figure, axes) = {}, new_axes(7, 3.6)
    for a, colour in [(2, BLUE), (10, ORANGE), (50, VERMILION)]:
        tree = conjugate.BetaBinomial(a, a).to_arviz(won, won + lost, **QUIET)
        rows[f"Beta({a}, {a})"] = {
            f"{group}, {route}": f"{value:.3f}"
            for group in ("prior", "likelihood")
            for route, value in [
                ("ArviZ", az.psense(tree, group=group)["p"].item()),
                ("exact", sensitivity(a, group)),
            ]
        }
        means = [
            power_scale_dataset(tree, "prior", (power, 1.01), ["chain", "draw"], None, None)
            .isel(alpha=0)
            .pipe(lambda draws: float(getattr(draws, "p", draws).mean()))
            for power in powers[powers != 1]
        ]
        axes.plot(powers, [scaled(a, power, 1).mean() for power in powers], color=colour)
        axes.plot(powers[powers != 1], means, "o", color=colour, label=f"Beta({a}, {a})")
    axes.set(xscale="log", xlabel="power of the prior", ylabel="posterior mean")
    axes.set_xticks(powers[::2], ["1/8", "1/4", "1/2", "1", "2", "4", "8"])
    axes.minorticks_off()
    axes.legend(frameon=False, title="dots: ArviZ; lines: exact")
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
    known = {
        f.__name__.replace("_", "-"): f for f in (scorecard, r_hat, advi, loo, power_scaling, check)
    }
    if not sys.argv[1:] or not set(sys.argv[1:]) <= set(known):
        sys.exit(f"Name one or more of: {' '.join(known)}")
    for chosen in sys.argv[1:]:
        known[chosen]()
