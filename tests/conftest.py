import gc
import os
import shutil
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
gc.set_threshold(200_000)  # PyMC makes millions of objects, and hunting cycles in them is slow

REAL_DATA = Path(os.environ.get("AB_PYMC_DATA", Path(__file__).parents[2] / "shared" / "data"))

# Why the tests with each marker cannot run here, if they cannot.
ABSENT = {}
if not REAL_DATA.is_dir():
    ABSENT["real_data"] = f"{REAL_DATA} does not exist (AB_PYMC_DATA names the folder)"
if not any(map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])):
    ABSENT["browser"] = "Chromium is not on the PATH"
if not shutil.which("pdflatex"):
    ABSENT["latex"] = "pdflatex is not on the PATH"
if not shutil.which("cc"):
    ABSENT["c_compiler"] = "cc is not on the PATH"


def pytest_collection_modifyitems(config, items):
    absent = {item for item in items if any(map(item.get_closest_marker, ABSENT))}
    items[:] = [item for item in items if item not in absent]
    config.hook.pytest_deselected(items=list(absent))


def pytest_terminal_summary(terminalreporter):
    for marker, reason in ABSENT.items():
        terminalreporter.write_line(f"Tests marked {marker} were deselected: {reason}.")


@pytest.fixture(scope="session")
def real_data():
    return REAL_DATA


@pytest.fixture
def run():
    """Run the command in this process; the outcome has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from ab_pymc.cli import main

    def invoke(*words, stdin=None):
        words = [str(word) for word in words]
        return CliRunner().invoke(main, words, input=stdin, catch_exceptions=False)

    return invoke
