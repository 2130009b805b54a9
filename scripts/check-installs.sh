#!/bin/sh
# Installs the project as users do, and runs the command from outside the checkout.
set -eu
project=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$(sh scripts/find-python.sh)

does_its_job() {
    echo "== $1"
    (
        cd "$scratch"
        table=$("$2/python" -c 'from ab_pymc import examples; print(examples.path("tutorial"))')
        "$2/ab-pymc" compare "$table" --seed 0 --json --save result.nc --report report.html >out.json
        "$2/ab-pymc" show result.nc >/dev/null
        rm -rf course
        "$2/ab-pymc" course >/dev/null
        cmp course/01_coins.ipynb "$project/notebooks/01_coins.ipynb"
        cmp course/homework/seeds.ipynb "$project/notebooks/homework/seeds.ipynb"
        "$2/python" -c '
import json
out = json.load(open("out.json"))
assert out["method"] == "mcmc" and out["check"]["passed"]
assert abs(out["prob_best"]["f1"] - 11 / 16) < 4 * out["mcse"]["f1"]'
    )
}

# No constraints and no extras: this is what the package's own metadata brings.
"$python" -m venv "$scratch/venv"
pip="$scratch/venv/bin/pip"
"$pip" wheel -q --no-deps -w "$scratch/dist" "$project"
"$pip" install -q "$scratch"/dist/*.whl
does_its_job "from a wheel" "$scratch/venv/bin"

"$pip" uninstall -q -y ab-pymc
"$pip" install -q "git+file://$project"
does_its_job "from a git URL" "$scratch/venv/bin"

if command -v micromamba >/dev/null; then
    micromamba create -q -y -p "$scratch/conda" -f environment.yml >"$scratch/conda.log" 2>&1 ||
        { cat "$scratch/conda.log"; exit 1; }
    does_its_job "from environment.yml" "$scratch/conda/bin"
else
    echo "== environment.yml was NOT checked: micromamba is not installed"
fi
