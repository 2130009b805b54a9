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
    ".[ensemble]" pytest pytest-xdist polars xlwt
# Old libraries warn of what newer ones have retired. The release's pickles hold objects of later
# versions of pandas and scikit-learn, which no library promises to open in an earlier one.
"$scratch/venv/bin/pytest" --quiet --numprocesses 2 --dist loadfile -m "not slow" \
    -W ignore::DeprecationWarning -W ignore::FutureWarning \
    --ignore tests/release --ignore tests/validation
