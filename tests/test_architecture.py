"""Imports go one way, and the light paths stay light."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import ab_pymc as ab

PACKAGE = Path(ab.__file__).parent
SOURCES = sorted(PACKAGE.rglob("*.py"))
# A module may import from its own part and from the rows above it, wherever the import is written.
BASICS = "__version__ arguments compile_cache errors messages old_pickles parallel progress"
BASICS += " wording writing"
ROWS = [
    ["basics", "reference"],
    ["tables"],
    ["io"],
    ["render"],
    ["inference"],
    ["conjugate", "classical", "examples"],
    ["agnostic"],
    ["algorithms", "ensemble", "infinite", "validation", "laboratory"],
    ["course", "plots", "cli", "loading"],
    [""],  # the package itself, which lends the public names and starts the command
]
ROW_OF = {part: depth for depth, parts in enumerate(ROWS) for part in parts}
HEAVY = {"pymc", "pytensor", "nutpie", "matplotlib", "sklearn", "arviz"}


def module_of(path):
    return (
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        .removesuffix("__init__")
        .strip(".")
    )


MODULES = {module_of(path): ast.parse(path.read_text("utf-8")) for path in SOURCES}


def imported(tree):
    """Every module of ours that is imported anywhere, in functions and for types too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import would not be seen"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, _, name in ((prefix + each.name).partition(".") for each in node.names):
                if package == "ab_pymc":
                    is_whole = name in MODULES or name == "__version__"
                    yield name if is_whole else name.rpartition(".")[0]


def part_of(module):
    part = module.partition(".")[0]
    return "basics" if part in BASICS.split() else part.removeprefix("__main__")


def wrong_way(module, tree):
    own = part_of(module)
    others = (name for name in imported(tree) if part_of(name) != own)
    return sorted(name for name in others if ROW_OF[part_of(name)] >= ROW_OF[own])


def test_imports_go_one_way():
    found = {name: wrong_way(name, tree) for name, tree in MODULES.items()}
    assert {name: modules for name, modules in found.items() if modules} == {}
    source = """
from ab_pymc import compare, io, plots
if TYPE_CHECKING:
    import ab_pymc.cli
class Result:
    def plot(self):
        from ab_pymc.algorithms.result import Result
"""
    wrong = ["", "algorithms.result", "cli", "plots"]
    assert wrong_way("agnostic.result", ast.parse(source)) == wrong


def test_no_import_hides_in_a_string():
    """Only the table of moved classes names modules in text."""
    hiding = {
        name
        for name, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).endswith(("import_module", "__import__"))
    }
    assert hiding == {"old_pickles"}


def test_no_imports_form_a_circle():
    TopologicalSorter({name: set(imported(tree)) for name, tree in MODULES.items()}).prepare()


def test_no_two_types_have_one_name():
    nodes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(
        node.name if isinstance(node, ast.ClassDef) else node.name.id
        for node in nodes
        if isinstance(node, ast.ClassDef | ast.TypeAlias)
    )
    assert [name for name, count in names.items() if count > 1 and name[0] != "_"] == []


def test_every_public_name_loads():
    for package in (ab, ab.algorithms, ab.classical):
        assert all(getattr(package, name) is not None for name in dir(package))
    assert "ensemble" not in ab.__all__  # or `import *` would need scikit-learn


def test_only_inference_calls_a_sampler():
    def calls_one(tree):
        calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
        return {"pm.sample", "pm.sample_smc", "nutpie.sample"} & set(map(ast.unparse, calls))

    assert {part_of(name) for name, tree in MODULES.items() if calls_one(tree)} == {"inference"}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import ab_pymc", {"numpy"}),
        ("from ab_pymc.cli import main; main(['--help'], standalone_mode=False)", {"numpy"}),
        (
            """
import ab_pymc as ab
table = ab.read_table(ab.examples.path("digits"))
for model in ("dirichlet", "t", "bootstrap"):
    result = ab.compare(table, model=model, method="direct", draws=50, random_seed=0)
    repr(result), repr(result.check()), result.pairwise()
ab.conjugate.BetaBinomial(1, 1).update(7, 10).summary()
ab.algorithms.signed_rank([1, 2, 3], [2, 3, 5], draws=50)
ab.validate(lambda losses, draws, seed: None)
ab.reference.prob_best(ab.reference.draw([[0, 1]]))
ab.decide([0.5, 0.5], [[0, 1], [1, 0]])
""",
            HEAVY,
        ),
    ],
    ids=["import", "help", "closed forms and direct draws"],
)
def test_light_paths_load_nothing_heavy(code, absent):
    code += "\nimport sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "ab_pymc" in loaded.stdout.split()
    assert not absent & set(loaded.stdout.split())
