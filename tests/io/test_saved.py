"""Saved results come back whole, in this release and from every earlier format."""

import signal
import subprocess
import sys
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import pytest
import xarray as xr

import ab_pymc as ab
from tests.tables import TUTORIAL, direct, zero_one


@pytest.mark.parametrize("model", ["dirichlet", "t", "bootstrap"])
def test_round_trip(tmp_path, model):
    table = ab.Table(
        zero_one(120, 4),
        ["a/b", "模型", "<b>\0</b>", ""],
        groups=np.array([*range(59), "1"] * 2, dtype=object),
        ids=[f"q{row}" for row in range(120)],
        notes=["A note."],
    )
    result = direct(table, True, model=model, ess_ratio=0.5, random_seed=2**70, draws=200)
    result.save(tmp_path / "result.nc")
    loaded = ab.load(tmp_path / "result.nc")
    assert loaded.settings == result.settings
    assert loaded.versions == result.versions
    assert loaded.table.to_frame().equals(table.to_frame())
    assert loaded.summary().equals(result.summary())
    assert loaded.pairwise(0.01).equals(result.pairwise(0.01))
    assert loaded.check().table.equals(result.check().table)
    assert repr(loaded) == repr(result)
    loaded.save(tmp_path / "result.nc")
    assert repr(ab.load(tmp_path / "result.nc")) == repr(result)


def test_arviz_opens_it(tmp_path):
    direct(TUTORIAL).save(tmp_path / "result.nc")
    with az.from_netcdf(tmp_path / "result.nc") as idata:
        assert list(az.summary(idata).index) == ["risk[f1]", "risk[f2]"]


def test_format_1_opens():
    result = ab.load(Path(__file__).with_name("format_1.nc"))
    assert result.method == "mcmc"
    assert result.table.groups.tolist() == list("aabbccddeeff")
    assert result.pair("f1", "f2").first == 11 / 16
    assert result.idata["cells"]["q"].shape == (2, 400, 4)
    assert result.check().passed


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_running_out_of_room_leaves_the_old_file_and_the_answer(tmp_path):
    (tmp_path / "result.nc").write_text("old")
    (tmp_path / "losses.csv").write_text("a,b\n0,1\n1,0\n0,1\n")
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000));"
        "from ab_pymc.cli import run; run()"
    )
    words = [tmp_path / "losses.csv", "--method=direct", "--no-check", "--lower-is-better"]
    done = subprocess.run(
        [sys.executable, "-B", "-c", limited, "compare", *words, "--save", tmp_path / "result.nc"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, "Cannot write" in done.stderr) == (2, True), done.stderr
    assert "Pr(best)" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["losses.csv", "result.nc"]
    assert (tmp_path / "result.nc").read_text() == "old"


def test_ctrl_c_in_a_finaliser_is_not_swallowed(tmp_path, monkeypatch):
    class Interrupting:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def interrupted(self, **options):
        Interrupting()
        return b"new"

    (tmp_path / "result.nc").write_text("old")
    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            direct(TUTORIAL).save(tmp_path / "result.nc")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("part", ["posterior/risk", "regret/regret", "observed_data/losses"])
def test_zeroed_numbers_are_found(tmp_path, part):
    result = direct(zero_one(120, 4))
    result.save(tmp_path / "result.nc")
    content = (tmp_path / "result.nc").read_bytes()
    start = content.index(result.idata[part].to_numpy().tobytes())
    (tmp_path / "result.nc").write_bytes(content[:start] + bytes(2000) + content[start + 2000 :])
    with pytest.raises(ab.InputError, match="checksum"):
        ab.load(tmp_path / "result.nc")


def test_the_checksum_survives_a_copy_by_arviz(tmp_path):
    result = ab.load(Path(__file__).with_name("format_1.nc"))
    result.save(tmp_path / "result.nc", cells=True)
    with az.from_netcdf(tmp_path / "result.nc") as idata:
        idata.to_netcdf(tmp_path / "copy.nc", engine="h5netcdf")
    assert repr(ab.load(tmp_path / "copy.nc")) == repr(result)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    direct(TUTORIAL).save(tmp_path / "result.nc")
    with h5netcdf.File(tmp_path / "result.nc", "a") as file:
        file.attrs["ab_pymc_format"] = 99
    with pytest.raises(ab.InputError, match="Upgrade"):
        ab.load(tmp_path / "result.nc")


def test_other_files_are_refused(tmp_path):
    result = direct(TUTORIAL)
    result.save(tmp_path / "whole.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:5000])
    (tmp_path / "text.nc").write_text("f1,f2")
    result.idata.to_netcdf(tmp_path / "arviz.nc", engine="h5netcdf")
    for name in ("cut.nc", "text.nc", "arviz.nc", "absent.nc"):
        with pytest.raises(ab.InputError, match=name):
            ab.load(tmp_path / name)
