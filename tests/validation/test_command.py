"""``ab-pymc validate --command``, with a real program in C and with programs that misbehave."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ab_pymc.validation.implementation import split_command

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "bayesian_bootstrap.c"


def validate(run, command, *flags):
    outcome = run("validate", "--command", command, "--json", *flags)
    return outcome.exit_code, json.loads(outcome.stdout)


def python(code):
    return shlex.join([sys.executable, "-S", "-c", code])


@pytest.mark.slow
@pytest.mark.c_compiler
def test_the_example_in_c(run, tmp_path):
    subprocess.run(["cc", "-O2", "-o", tmp_path / "rubin", EXAMPLE, "-lm"], check=True)
    program = shlex.quote(str(tmp_path / "rubin"))
    status, report = validate(run, program, "--target", "bayesian-bootstrap", "--strict")
    assert (status, report["passed"]) == (0, True)
    assert report["detectable"] <= 0.005
    status, report = validate(run, program, "--draws", 2000, "--max-rows", 12)
    assert (status, report["suggestions"]) == (1, ["the prior left out, or replaced by its mean"])


@pytest.mark.c_compiler
def test_a_table_of_one_s_own_and_junit(run, tmp_path):
    subprocess.run(["cc", "-O2", "-o", tmp_path / "rubin", EXAMPLE, "-lm"], check=True)
    table, junit = tmp_path / "<a&b>.csv", tmp_path / "junit.xml"
    table.write_text("id,a,b,c\n1,0,1,1\n2,1,0,1\n3,0,1,0\n4,0,0,1\n")
    for target, failures in (("bayesian-bootstrap", 0), ("dirichlet", 1)):
        flags = "--target", target, "--table", table, "--junit", junit, "--draws", 2000
        assert validate(run, shlex.quote(str(tmp_path / "rubin")), *flags)[0] == failures
        (suite,) = ElementTree.parse(junit).getroot()
        assert (suite.get("tests"), suite.get("failures")) == ("1", str(failures))
        assert suite.find("testcase").get("name") == str(table)
        assert len(suite.findall("testcase/failure")) == failures
    assert run("validate", "--command", "x", "--table", table, "--junit", table).exit_code == 2


def test_a_program_that_keeps_its_first_table_breaks_the_contract(run):
    code = """
import json, sys
table = None
for request in map(json.loads, sys.stdin):
    table = table or request["losses"]
    first = sum(a - b for a, b in table) < 0
    print(json.dumps({"prob_best": [int(first), 1 - first]}))
"""
    _, report = validate(run, python(code), "--max-predictors", 2, "--max-rows", 12)
    assert "answer of the one before" in report["findings"]["no state leaks between calls"]


def test_options_reach_a_program_that_supports_them(run):
    code = "import sys; sys.exit(str('ess_ratio' in input()))"
    _, report = validate(run, python(code), "--supports", "ess_ratio", "--max-predictors", 2)
    assert report["cases"]["tutorial, ess_ratio=0.5"]["reason"].endswith("True")
    assert report["cases"]["tutorial"]["reason"].endswith("False")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise SystemExit('out of memory')", "status 1, after saying: out of memory"),
        ("import os; os.kill(os.getpid(), 9)", "killed by signal 9"),
        ("pass", "answered 0 of 40"),
        ("print('ready')", "it printed 'ready'"),
        ("import os; os.write(1, bytes(range(128, 256)))", "one line of JSON"),
        ("print('[' * 100000)", "one line of JSON"),
        ("""print('{"prob_best": ["0.5", "0.5"]}')""", "one line of JSON"),
        ("""print('{"prob_best": [NaN, 0.5]}')""", "NaN"),
        ("""print('{"prob_best": [1' + '0' * 400 + ', 0]}')""", "not an array of numbers"),
        ("""print('{"risks": [[0, 1], [0]]}')""", "not an array of numbers"),
        ("""print('{"prob_best": [0.5, 0.5]}\\n' * 41)""", "more than one line"),
        ("while True: print('x' * 100000)", "far more"),
        ("import os\nwhile True: os.write(2, b'x' * 100000)", "far more"),
    ],
)
def test_a_misbehaving_program_is_a_failed_case(run, code, reason):
    status, report = validate(run, python(code), "--max-predictors", 2)
    assert status == 1
    assert reason in report["smallest_failure"]["reason"]


def test_a_hang_is_a_failed_case_and_leaves_no_process(run, tmp_path):
    pulse = tmp_path / "pulse"
    code = (
        "import os, time\nos.fork()\nfor _ in range(3000):\n"
        f"    open({str(pulse)!r}, 'a').write('.'); time.sleep(0.01)"
    )
    status, report = validate(run, python(code), "--timeout", 1)
    assert status == 1
    assert "did not end within 1 s" in report["smallest_failure"]["reason"]
    assert report["not_tested"]["tutorial"] == "an earlier case did not end"
    time.sleep(0.1)
    before = pulse.read_text()
    time.sleep(0.3)
    assert pulse.read_text() == before


@pytest.mark.parametrize(
    "words", [[], ["--command", ""], ["--command", "./absent"], ["--command", "'"]]
)
def test_no_program_to_run_is_bad_input(run, words):
    assert run("validate", *words).exit_code == 2


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r'"C:\Program Files\R\Rscript.exe" a.R', [r"C:\Program Files\R\Rscript.exe", "a.R"]),
        (r'py --file="my dir\x.py" #1', ["py", r"--file=my dir\x.py", "#1"]),
        (r"py 'my dir\x.py'", ["py", r"my dir\x.py"]),
        (r"C:\O'Brien\x.exe", [r"C:\O'Brien\x.exe"]),
    ],
)
def test_on_windows_quotes_group_words_and_backslashes_stay(command, words):
    assert split_command(command, windows=True) == words
