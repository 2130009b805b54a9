#!/bin/sh
# Installs the lowest version of every dependency that pyproject.toml allows, and tests with those.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$(sh scripts/find-python.sh)

"$python" - >"$scratch/lowest.txt" <<'PINS'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for line in project["dependencies"] + project["optional-dependencies"]["ensemble"]:
    name, lowest = re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", line).groups()
    print(f"{name}=={lowest}")
PINS

"$python" -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install -q --constraint "$scratch/lowest.txt" \
    ".[ensemble]" pytest polars xlwt
# The tests that lean on the libraries: files, frames, formulas, plots, estimators, and some MCMC.
# Old libraries warn of what newer ones have retired.
"$scratch/venv/bin/pytest" --quiet -p no:cacheprovider -m "not (slow or browser or latex)" \
    -W ignore::DeprecationWarning -W ignore::FutureWarning \
    ab_pymc tests/io tests/render tests/test_labels.py tests/reading tests/classical tests/ensemble \
    tests/plots/test_plots.py tests/conjugate/test_closed_forms.py \
    tests/agnostic/test_compare.py tests/agnostic/test_exact.py tests/agnostic/test_metrics.py
