"""The diagnostics of a study, against the truth."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from ab_pymc.errors import InputError
from ab_pymc.laboratory.studies import THRESHOLDS, Study, setting_text
from ab_pymc.plots import figures
from ab_pymc.plots.figures import BLUE, GREY, VERMILION, add_fonts, label, new_axes

_COLOURS = BLUE, figures.ORANGE, figures.GREEN, VERMILION, figures.SKY, figures.PURPLE, "black"


def plot_errors(study: Study) -> Figure:
    """A dot a run: its largest true error, against each diagnostic and its usual threshold."""
    runs = study._finished
    names = [name for name in THRESHOLDS if runs[name].notna().any()]
    figure, panels = plt.subplots(2, 4, figsize=(11, 5.4), layout="constrained", sharey=True)
    is_wrong = runs["wrong"].to_numpy(dtype=bool)
    for name, axes in zip(names, panels.flat, strict=False):
        # An infinite R-hat, from chains that never move, is drawn beyond the others.
        values = runs[name].replace(np.inf, 2 * np.max([1, *runs[name][np.isfinite(runs[name])]]))
        values = values - 1 if name.startswith("r_hat") else values
        for chosen, colour, text in [(~is_wrong, BLUE, "right"), (is_wrong, VERMILION, "wrong")]:
            gaps = runs["largest_gap"][chosen]
            axes.scatter(values[chosen], gaps, 12, colour, alpha=0.6, lw=0, label=f"{text} run")
        threshold = THRESHOLDS[name] - name.startswith("r_hat")
        axes.axvline(threshold, color=GREY, ls="--", lw=1, label="usual threshold")
        axes.set(xlabel=f"{name} less 1" if name.startswith("r_hat") else name, yscale="log")
        if name != "bfmi":
            axes.set_xscale("symlog", linthresh=0.01 if name.startswith("r_hat") else 1)
            axes.autoscale(axis="x")
        axes.spines[["top", "right"]].set_visible(False)
    for axes in panels.flat[len(names) :]:
        axes.set_axis_off()
    panels[-1, -1].legend(*panels[0, 0].get_legend_handles_labels(), loc="center", frameon=False)
    figure.supylabel("largest error, in standard errors of 400 draws", fontsize="medium")
    figure.suptitle(_title(study))
    return add_fonts(figure)


def plot_alarms(study: Study) -> Figure:
    """Each diagnostic at every threshold, with a dot at the usual one. The top left is best."""
    if study._finished["wrong"].nunique() < 2:
        raise InputError("This plot needs both wrong runs and right ones. Try kind='errors'.")
    figure, axes = new_axes(7, 4.6)
    pooled = Study(study.table, study.answers, "", "", (), 0).scorecard().set_index("diagnostic")
    rates = ["alarms_when_right", "alarms_when_wrong"]
    for name, colour in zip(THRESHOLDS, _COLOURS, strict=True):
        if len(curve := study.curve(name)[rates].dropna()):
            axes.plot(*curve.to_numpy().T, color=colour, label=name)
            axes.plot(*pooled.loc[name, rates], "o", color=colour, clip_on=False)
    axes.plot([0, 1], [0, 1], color=GREY, ls=":", lw=1, label="chance")
    axes.set(xlabel="alarms when the answer is right", ylabel="alarms when the answer is wrong")
    axes.set_title(_title(study))
    figure.legend(loc="outside right center", frameon=False, title="dots: usual thresholds")
    return add_fonts(figure)


def plot_coverage(study: Study) -> Figure:
    """How often each answer's true error was within two claimed errors."""
    coverage = study.coverage()
    answers, settings = list(coverage["answer"].unique()), list(study._by_setting(coverage))
    figure, axes = new_axes(8, 1.6 + 0.34 * len(answers))
    noise = 2 * np.sqrt(0.954 * 0.046 / coverage["runs"].min())
    axes.axvspan(0.954 - noise, min(0.954 + noise, 1), color=GREY, alpha=0.2, lw=0, label="as due")
    for k, ((setting, part), colour) in enumerate(zip(settings, cycle(_COLOURS))):
        places = part["answer"].map(answers.index) + 0.6 * ((k + 0.5) / len(settings) - 0.5)
        text = label(setting_text(setting).rstrip(":") or "found")
        axes.plot(part["covered"], places, "o", color=colour, label=text, clip_on=False)
    axes.set_yticks(range(len(answers)), map(label, answers))
    axes.set(xlabel="share of runs within two claimed errors", title=_title(study))
    axes.set_xlim(right=1)
    axes.invert_yaxis()
    figure.legend(loc="outside right center", frameon=False)
    return add_fonts(figure)


def _title(study: Study) -> str:
    return label(f"{study.target}, by {study.sampler}: {len(study.table):,} runs")


KINDS = {"errors": plot_errors, "alarms": plot_alarms, "coverage": plot_coverage}
