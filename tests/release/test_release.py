"""Programs written against a release keep working, and what they stored keeps opening.

Each folder here was written by ``record.py`` at the commit that it is named after.
"""

import gzip
import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest

import ab_pymc as ab
from ab_pymc.old_pickles import MOVED
from tests.release import surface

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
SAVED = sorted(Path(__file__).parent.glob("*/*.nc"))
LATEST = Path(__file__).parent / "36c812b"  # its documented names take in those before it
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def recorded(release, what):
    return json.loads((release / f"{what}.json").read_text())


def unpickled(release):
    pickles = pickle.loads(gzip.decompress((release / "pickles.gz").read_bytes()))
    return {name: pickle.loads(content) for name, content in pickles.items()}


def still_takes(old, new):
    """Whether every call that suited the old parameters means the same to the new ones."""
    required = {name for name, _, default in old if default is None}
    new = [[name, kind, None if name in required else default] for name, kind, default in new]
    by_position = [each for each in old if each[1] in POSITIONAL]
    added = [each for each in new if each not in old]
    return (
        new[: len(by_position)] == by_position
        and all(each in new for each in old)
        and all(default is not None or kind.startswith("VAR_") for _, kind, default in added)
    )


def broken(old, new):
    return [name for name in old if name not in new or not still_takes(old[name], new[name])]


def assert_same(found, expected, where):
    assert found.keys() == expected.keys(), where
    for question, value in expected.items():
        if question == "notes":  # warnings that are found anew may join them
            assert all(note in " ".join(found[question]) for note in value), where
        elif np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[question], value, 1e-9, 1e-12, err_msg=where)
        elif isinstance(value, dict):
            assert found[question].items() >= value.items(), where
        else:
            assert found[question] == value, (where, question)


def test_every_signature_takes_the_same_calls():
    old = recorded(LATEST, "signatures")
    assert broken(old, surface.signatures()) == []
    losses, direction, *rest = old["ab_pymc.compare"]
    for changed in ([direction, losses, *rest], [losses, direction], [losses, ["x", "?", None]]):
        assert broken(old, old | {"ab_pymc.compare": changed}) == ["ab_pymc.compare"]


def test_every_flag_means_the_same():
    old, new = recorded(LATEST, "flags"), surface.flags()
    for name, flag in old.items():
        assert set(new[name].pop("choices")) >= set(flag.pop("choices")), name
        flag["takes"][1] |= new[name]["takes"][1]  # a flag may come to be repeatable
        assert new[name] == flag, name
    assert not [name for name in new.keys() - old.keys() if is_forced(name, new, old)]


def is_forced(name, new, old):
    command = name.rpartition(" ")[0]
    return new[name]["required"] and any(other.rpartition(" ")[0] == command for other in old)


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_every_json_key_is_still_printed(command):
    assert set(recorded(LATEST, "json")[command]) <= set(surface.json_keys(command))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_saved_results_give_the_same_answers(path):
    result = ab.load(path)
    assert_same(surface.answers(result), recorded(path.parent, "answers")[path.stem], path.stem)
    assert result.check().table["passed"].all()


@each_release
def test_pickles_give_the_same_answers_and_can_be_stored_again(release, tmp_path):
    expected = recorded(release, "answers")
    for name, thing in unpickled(release).items():
        assert_same(surface.answers(thing), expected[name], name)
        assert repr(thing)
        joblib.dump(thing, tmp_path / "again")
        assert_same(surface.answers(joblib.load(tmp_path / "again")), expected[name], name)


@each_release
def test_a_pickled_comparison_can_be_checked_and_saved(release, tmp_path):
    expected = recorded(release, "answers")
    for name, thing in unpickled(release).items():
        if (
            isinstance(thing, ab.Comparison) and name != "own metric"
        ):  # whose function is not stored
            assert thing.check().table["passed"].all(), name
            thing.save(tmp_path / "result.nc", cells=True)
            assert_same(surface.answers(ab.load(tmp_path / "result.nc")), expected[name], name)


def test_every_class_that_moved_is_found_where_it_was():
    for former, home in MOVED.items():
        module, _, name = former.rpartition(".")
        found = pickle.loads(f"cab_pymc.{module}\n{name}\n.".encode())
        assert f"{found.__module__}.{found.__name__}" == f"ab_pymc.{home}"


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        ("strata", []),
        ("few", ["few-differences"]),
        ("rare", ["few-differences", "stored-warning"]),
        ("bootstrap", ["stored-warning"]),  # its direction was assumed
        ("groups", ["convergence"]),
        ("dropped", ["dropped-predictors"]),
    ],
)
def test_a_gate_on_a_stored_result_sees_what_it_was_warned_of(run, name, warnings):
    path = LATEST / f"{name}.nc"
    result = ab.load(path)
    assert list(result.warnings) == list(unpickled(LATEST)[name].warnings) == warnings
    gate = ["show", path, "--no-check", "--require", result.best_set()[0], "--probability", 0.2]
    assert run(*gate).exit_code == (3 if warnings else 0)
    accepted = run(*gate, *(f"--accept={each}" for each in warnings))
    assert accepted.exit_code == (3 if name == "dropped" else 0)


def test_a_table_that_was_pickled_without_warnings_remembers_a_dropped_rival():
    table = ab.load(LATEST / "dropped.nc").table
    del vars(table)["warnings"]
    assert list(pickle.loads(pickle.dumps(table)).warnings) == ["dropped-predictors"]
