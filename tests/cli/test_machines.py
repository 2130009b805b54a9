"""The whole MCMC command in awkward surroundings."""

import json
import os
import subprocess
import sys

import pytest

from ab_pymc import examples

ON_ONE_CPU = """
import os, runpy
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
runpy.run_module("ab_pymc", run_name="__main__")
"""


@pytest.mark.slow
def test_one_cpu_and_an_unusable_home_give_the_same_answer_as_a_run_beside_it(tmp_path):
    (tmp_path / "file").touch()  # nothing can be made below a file, even by root
    (scratch := tmp_path / "scratch").mkdir()
    homeless = {k: v for k, v in os.environ.items() if not k.startswith(("PYTENSOR", "XDG"))}
    homeless |= {"HOME": str(tmp_path / "file" / "home"), "TMPDIR": str(scratch)}
    words = ["compare", examples.path("tutorial"), "--seed", "0", "--json"]
    runs = [
        subprocess.Popen([sys.executable, *how, *words], env=env, stdout=subprocess.PIPE)
        for how, env in [(["-c", ON_ONE_CPU], homeless), (["-m", "ab_pymc"], None)]
    ]
    cramped, usual = (json.loads(run.communicate()[0]) for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert cramped["method"] == "mcmc"
    assert cramped["summary"] == usual["summary"]
    assert not list(scratch.glob("ab-pymc-*"))
