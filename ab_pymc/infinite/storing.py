"""A best predictor's posterior as a saved file or a pickle, from its fields and back."""

from __future__ import annotations

import pickle
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ab_pymc.agnostic.problem import Problem
from ab_pymc.errors import InputError
from ab_pymc.inference.sampling import Sampling
from ab_pymc.infinite.classes import (
    Estimators,
    Fits,
    LeastSquares,
    Logistic,
    Parametric,
    Thresholds,
    Unsaved,
)
from ab_pymc.infinite.inputs import Call, Features, class_of
from ab_pymc.tables.table import Table
from ab_pymc.writing import PathLike

if TYPE_CHECKING:
    from xarray import DataTree

KIND = "best_in_class"
PICKLE_FORMAT = 2  # the first was the bare fields, without the arguments

type Fields = dict[str, Any]


def save(path: PathLike, idata: DataTree, fields: Fields) -> None:
    """The examples are stored only for a class of ours, which can be built again from them."""
    import xarray as xr

    from ab_pymc.io.saved import storable, write_tree

    family, features, given, problem = (
        fields[f"_{x}"] for x in ("family", "features", "given", "problem")
    )
    table, classes = problem.table, fields["_classes"]
    labels = {name: getattr(table, name) for name in ("groups", "strata")}
    data: Fields = {name: ("row", storable(x)) for name, x in labels.items() if x is not None}
    data["contents"] = (("row", "content"), table.values)
    is_ours = given is not None and not given.has_code
    if is_ours:
        data["y"] = ("row", family.y)
    if is_ours and features.names is not None:
        data["X"] = (("row", "feature"), family.x[:, -len(features.names) :])
    settings = {
        "class": {"loss": given.loss, "quantile": given.quantile} if is_ours else None,
        "title": family.title,
        "names": family.names,
        "classes": None if classes is None else classes.tolist(),
        "features": asdict(features),
        "weights": (problem.ess_ratio, problem.strata_weights),
        "sampling": asdict(fields["_sampling"]),
        "faults": fields["_fits"].faults,
        "widening": fields["_widening"],
    }
    tree = idata.copy()
    tree["observed_data"] = xr.Dataset(data)
    tree["posterior"] = (
        tree["posterior"]
        .to_dataset()
        .assign_coords(parameter=storable(np.array(family.names, object)))
    )
    write_tree(
        path, tree, KIND, settings=settings, notes=fields["_notes"], warnings=fields["_warnings"]
    )


def restored(tree: DataTree, settings: Any, notes: list[str], warnings: list[list[str]]) -> Fields:
    """The fields of a saved result."""
    data = {name: x.to_numpy() for name, x in tree["observed_data"].data_vars.items()}
    names, described = settings["features"]["names"], settings["features"]
    features = Features(**described | {"names": None if names is None else tuple(names)})
    table = Table(data["contents"], groups=data.get("groups"), strata=data.get("strata"))
    ratio, strata_weights = settings["weights"]
    problem = Problem(table, "dirichlet", False, 0, None, ratio, strata_weights=strata_weights)
    family: Any = Unsaved(None, None, tuple(settings["names"]), settings["title"])
    given = None
    if own := settings["class"]:
        given = _as_used(
            Call(data.get("X"), data["y"], intercept=features.intercept, **own), problem
        )
        family, _ = class_of(features, given.X, given.y, given.loss, given.quantile, None, None)
    sampling, theta = Sampling(**settings["sampling"]), tree["posterior"]["theta"].to_numpy()
    return {
        "_family": family,
        "_features": features,
        "_classes": None if settings["classes"] is None else pd.Index(settings["classes"]),
        "_problem": problem,
        "_sampling": sampling,
        "_fits": Fits(theta.reshape(sampling.total, len(family.names)), tuple(settings["faults"])),
        "_statistics": tree["sample_stats"].to_dataset() if "sample_stats" in tree else None,
        "_notes": tuple(notes),
        "_n_jobs": None,
        "_warnings": tuple(map(tuple, warnings)),
        "_given": given,
        "_widening": settings["widening"] and tuple(settings["widening"]),
    }


def pickled(fields: Fields) -> dict[str, Any]:
    """A function that has no name to be imported by, such as a lambda, is stored by its code."""
    state: Any = fields
    if (given := fields["_given"]) is not None and given.has_code:
        try:
            pickle.dumps((given.loss, given.predictor))
        except (pickle.PicklingError, AttributeError):
            from joblib import wrap_non_picklable_objects

            state = wrap_non_picklable_objects(fields, keep_wrapper=False)
    return {"format": PICKLE_FORMAT, "fields": state}


def unpickled(state: dict[str, Any]) -> Fields:
    if (version := state.get("format", 1)) > PICKLE_FORMAT:
        raise InputError(
            f"This result was pickled in format {version}, and this ab_pymc reads up to "
            f"{PICKLE_FORMAT}. Upgrade ab_pymc."
        )
    return state["fields"] if version > 1 else state | {"_given": _arguments_behind(state)}


def _arguments_behind(fields: Fields) -> Call:
    """Format 1 kept only the class that was built from them."""
    family, features = fields["_family"], fields["_features"]
    given = _as_used(Call(family.x, family.y, "pinball", features.intercept), fields["_problem"])
    if isinstance(family, Estimators):
        return replace(given, loss=family.estimator)
    if features.names is None or getattr(family, "predictor", None) is None:
        given = replace(given, X=features.names and family.x[:, -len(features.names) :])
    if isinstance(family, Parametric):
        return replace(given, loss=family.loss, predictor=family.predictor, start=family.start)
    losses = {LeastSquares: "squared", Logistic: "logistic", Thresholds: "zero-one"}
    loss = losses.get(type(family), "pinball")
    return replace(given, loss=loss, quantile=getattr(family, "level", None))


def _as_used(given: Call, problem: Problem) -> Call:
    return replace(given, strata=problem.table.strata, strata_weights=problem.strata_weights)
