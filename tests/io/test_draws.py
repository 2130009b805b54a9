"""Draws as other tools write them. The README beside the files says which tool wrote each."""

import gzip
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ab_pymc as ab
from ab_pymc.inference.external import ExternalDraws
from tests.chains import LOSSES, risks

HERE = Path(__file__).parent / "draws"
LAYOUT = {"p": [], "risk": [["f1", "f2"]], "m": [range(2), range(3)]}
M = np.array([[11, 12, 13], [21, 22, 23]])
# JAGS' chains, straight from their lines: twelve draws of p, then of each risk.
LINES = np.array([np.loadtxt(HERE / f"CODAchain{chain}.txt")[:, 1] for chain in (1, 2)])
P, RISK = LINES[:, :12], np.dstack([LINES[:, 12:24], LINES[:, 24:36]])
POSTERIOR = xr.Dataset(
    {
        "p": (("chain", "draw"), P),
        "risk": (("chain", "draw", "model"), RISK[..., ::-1]),
        "m": (("chain", "draw", "i", "j"), np.broadcast_to(M, (2, 12, 2, 3))),
    },
    {"chain": [0, 1], "draw": range(12), "model": ["f2", "f1"], "i": range(2), "j": range(3)},
)


def read(given, layout=LAYOUT, names=None):
    return ExternalDraws.of(given, layout, names)


def assert_jags(given):
    found = read(given).variables
    np.testing.assert_array_equal(found["p"], P)
    np.testing.assert_array_equal(found["risk"], RISK)
    assert (found["m"] == M).all()


@pytest.fixture
def frame():
    return pd.read_csv(HERE / "coda_matrix.csv")


@pytest.mark.parametrize(
    "names",
    [
        "CODAindex.txt",
        "CODAchain1.txt CODAchain2.txt",
        "CODAchain1.txt CODAindex.txt CODAchain2.txt",
        "coda_matrix.csv",
        "coda_iters.csv",
        "coda_dotted.csv",
        "posterior_df.csv",
        "posterior_df2.csv",
        "posterior_table.txt",
        "posterior_array.csv",
        "arviz_groups.csv",
        "arviz_posterior.csv",
    ],
)
def test_every_tool_gives_the_same_draws(names):
    assert_jags([HERE / name for name in names.split()])


def test_a_table_without_chains_is_one_chain():
    assert (read(HERE / "coda_plain.csv").variables["p"] == P.reshape(1, -1)).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: POSTERIOR.to_dataframe(),
        lambda: POSTERIOR.to_dataframe(["model", "i", "draw", "j", "chain"]),
        lambda: az.dataset_to_dataframe(POSTERIOR),
    ],
    ids=["xarray", "in another order", "arviz"],
)
def test_the_frames_of_xarray_and_arviz(make, tmp_path):
    assert_jags(make())
    make().to_csv(tmp_path / "draws.csv")
    assert_jags(tmp_path / "draws.csv")


def test_rows_and_columns_may_come_in_any_order(frame):
    assert_jags(frame.sample(frac=1, random_state=0).iloc[:, ::-1])
    assert_jags(frame.sort_values(["ITER", "CHAIN"]).drop(columns="ITER"))
    assert_jags(frame.sort_values(["ITER", "CHAIN"]).drop(columns="CHAIN"))
    assert_jags([part.drop(columns=["CHAIN", "ITER"]) for _, part in frame.groupby("CHAIN")])
    assert_jags(frame.melt(["CHAIN", "ITER"]))


def test_the_tenth_element_comes_after_the_second():
    frame = pd.DataFrame({f"x.{at}": np.full(8, at) for at in range(1, 12)}).sort_index(axis=1)
    assert read(frame, {"x": [range(11)]}).variables["x"][0, 0].tolist() == [*range(1, 12)]


def test_a_parameter_named_like_a_counter_does_not_order_the_rows():
    steps = np.random.default_rng(0).poisson(20, 200)
    assert (read(pd.DataFrame({"step": steps}), {"step": []}).variables["step"] == steps).all()


def test_columns_may_be_named_by_label_or_by_element_or_not_at_all(frame, tmp_path):
    layout = {"risk": [["f1", "f2"]]}
    labelled = frame.rename(columns={"risk[1]": "f2", "risk[2]": "f1"})
    assert (read(labelled, layout).variables["risk"] == RISK[..., ::-1]).all()
    assert (read(frame, {"p": []}, "risk[2]").variables["p"] == RISK[..., 1]).all()
    np.savetxt(tmp_path / "bare.txt", RISK[0])
    assert (read(tmp_path / "bare.txt", layout).variables["risk"] == RISK[:1]).all()


def test_other_containers(frame, tmp_path):
    frame.to_parquet(tmp_path / "draws.parquet")
    assert_jags(tmp_path / "draws.parquet")
    (tmp_path / "draws.csv.gz").write_bytes(gzip.compress(frame.to_csv().encode("utf-16")))
    assert_jags(str(tmp_path / "draws.csv.gz"))
    POSTERIOR.isel(chain=0).to_netcdf(tmp_path / "1.nc")
    POSTERIOR.isel(chain=[1], model=[1, 0]).to_netcdf(tmp_path / "2.nc")
    assert_jags([tmp_path / "1.nc", tmp_path / "2.nc"])


class TestStan:
    def test_the_warm_up_is_left_out_with_its_divergences(self):
        theirs = read([HERE / "warm1.csv", HERE / "warm2.csv"])
        assert theirs.shape == (2, 12)
        assert theirs.variables["p"][0, [0, -1]].tolist() == [0.41104315, 0.63573773]
        assert theirs.variables["risk"][0, 0].tolist() == [0.18661748, 0.32348127]
        assert (theirs.variables["m"] == M).all()
        assert (theirs.diverging.shape, theirs.diverging[0].sum()) == ((2, 12), 0)
        assert "25 rows of warm-up" in theirs.notes[0]

    @pytest.mark.parametrize("name", ["noadapt.csv", "variational.csv"])
    def test_only_the_draws_are_kept(self, name):
        rows = pd.read_csv(HERE / name, comment="#")
        assert len(rows) > 12
        assert read(HERE / name).variables["p"].tolist() == [rows["p"].tail(12).tolist()]

    def test_a_folder_or_files_that_were_joined(self, tmp_path):
        files = [Path(shutil.copy(HERE / f"warm{chain}.csv", tmp_path)) for chain in (1, 2)]
        apart = read(files).variables["p"]
        assert (read(tmp_path).variables["p"] == apart).all()
        (tmp_path / "both.csv").write_text("".join(file.read_text() for file in files))
        assert (read(tmp_path / "both.csv").variables["p"] == apart).all()

    def test_a_run_that_was_stopped(self, tmp_path):
        text, file = (HERE / "warm1.csv").read_text(), tmp_path / "cut.csv"
        file.write_text(text[: text.index("0.63573773") + 3])
        assert read(file).shape == (1, 11)
        file.write_text(text[: text.index("# Adaptation terminated")])
        with pytest.raises(ab.InputError, match="no draws after the warm-up"):
            read(file)


class TestCoda:
    def test_a_folder_with_the_names_and_tabs_of_bugs(self, tmp_path):
        for ours, theirs in [("index", "Index"), ("chain1", "1"), ("chain2", "2")]:
            lines = (HERE / f"CODA{ours}.txt").read_text().splitlines()
            text = "".join("\t".join(line.split()) + "\r\n" for line in lines)
            (tmp_path / f"coda{theirs}.txt").write_text(text, newline="")
        assert_jags(tmp_path)

    def test_what_is_missing_is_named(self, tmp_path):
        index = shutil.copy(HERE / "CODAindex.txt", tmp_path)
        with pytest.raises(ab.InputError, match="Give its chain files"):
            read(index)
        lines = (HERE / "CODAchain1.txt").read_text().splitlines(keepends=True)
        (tmp_path / "cut.txt").write_text("".join(lines[:100]))
        with pytest.raises(ab.InputError, match="give its index file"):
            read(tmp_path / "cut.txt")
        with pytest.raises(ab.InputError, match="100 lines, but the index is of 108"):
            read([index, tmp_path / "cut.txt"])


class TestUnequalChains:
    def test_they_are_cut_to_the_shortest(self, frame):
        short, kept = frame.iloc[:-2], np.array([P[0, 2:], P[1, :-2]])
        unmarked = short.drop(columns="CHAIN").assign(step_size=short["CHAIN"] / 3)
        for given in (short, unmarked, [short[:12], short[12:]], {"p": [P[0], P[1, :-2]]}):
            theirs = read(given, {"p": []})
            assert (theirs.variables["p"] == kept).all()
            assert "with 12 and 10 draws. The last 10 of each" in theirs.notes[0]

    def test_unless_that_loses_most_of_the_draws(self):
        with pytest.raises(ab.InputError, match=r"100, 9 and 100 draws.*Leave out chain 2 of 3"):
            read({"p": [np.ones(100), np.ones(9), np.ones(100)]}, {"p": []})

    def test_padding_is_refused_with_the_remedy(self):
        padded = xr.concat(
            [POSTERIOR.isel(chain=[0]), POSTERIOR.isel(chain=[1], draw=slice(9))],
            "chain",
            join="outer",
        )
        with pytest.raises(ab.InputError, match=r"isel\(draw=slice\(9\)\)"):
            read(padded)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("optimize.csv", "Run the method 'sample'"),
        ("weighted.csv", "Resample them first"),
        ("warm1.csv posterior_df.csv", "Give chains of one model"),
        ("warm1.csv warm1.csv", "given twice"),
    ],
)
def test_what_holds_no_chains_of_one_model_is_refused(names, message):
    with pytest.raises(ab.InputError, match=message):
        read([HERE / name for name in names.split()])


def test_two_runs_under_the_same_chain_numbers_are_refused(frame):
    with pytest.raises(ab.InputError, match="Chain 1 has draw 101 twice"):
        read(pd.concat([frame, frame.assign(p=frame["p"] / 2)]))


def test_the_commands_take_a_chain_in_each_file(run, tmp_path):
    rng, flags = np.random.default_rng(0), []
    for at, chain in enumerate(risks(rng, shape=(2, 500))):
        draws = pd.DataFrame({"risk.1": chain[:, 0], "risk.2": chain[:, 1]})
        draws.assign(p=rng.beta(8, 4, 500)).to_csv(tmp_path / f"{at}.csv", float_format="%.2f")
        flags += ["--idata", tmp_path / f"{at}.csv"]
    ab.compare(LOSSES, False, method="direct", draws=10, random_seed=0).save(tmp_path / "ours.nc")
    coin = ["conjugate", "beta-binomial", *flags, "--trials", 10, "--successes"]
    for words in (["check", *flags, tmp_path / "ours.nc"], [*coin, 7]):
        outcome = run(*words)
        assert (outcome.exit_code, "2 chains of 500" in outcome.stdout) == (0, True)
    assert run(*coin, 5).exit_code == 1
