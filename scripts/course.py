"""Run the course's notebooks from their text, in notebooks/text/.

    python scripts/course.py [01 04 ...]           rewrite the .ipynb files, with fresh figures
    python scripts/course.py --check [01 04 ...]   run them, and fail if an .ipynb is out of date

An exercise is a cell with the tag "starter", a cell that calls course.check, and then a Hint and a
Solution in <details>. The untouched starter must fail the check, and the solution's code must pass.

A cell with the tag "claim" asserts what the text says. It is run, and left out of the .ipynb. It
finds the variables of the last solution in `solved`. A warning fails the run, unless its cell has
the tag "warns". A cell with the tag "slider" needs a kernel, so its output is not kept.
"""

import argparse
import base64
import io
import re
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from PIL import Image

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
MOST_BYTES = 600_000
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
FOLDED = re.compile(r"(<details>.*?</details>)", re.DOTALL)
SUMMARY = re.compile(r"<summary>(Hint|Solution)</summary>")
CODE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
WARNING = re.compile(r"^\S+:\d+: (\w*Warning: .*)\n(?:  .*\n)?", re.MULTILINE)
MACHINE_PATH = re.compile(r"site-packages|ipykernel_\d|" + re.escape(str(NOTEBOOKS.parent)))
PRELUDE = """
import gc
import types

import ipywidgets

gc.set_threshold(200_000)  # PyMC makes millions of objects, and hunting cycles in them is slow

# A real slider hides its function's errors, and its messages can stall a kernel that has no screen.
ipywidgets.interact = lambda show, **ranges: [
    show(**{name: ends[end] for name, ends in ranges.items()}) for end in (0, 1)
]


def run_apart(code):
    '''On a copy of the variables, so that no cell that students see can come to depend on it.'''
    names = dict(globals())
    exec(compile(code, get_ipython().compile.cache(code), "exec"), names)
    return types.SimpleNamespace(**names)
"""
EXERCISE = """
assert not Out[max(Out)].passed, "The untouched starter passes."  # the check ran last
solved = run_apart({solution!r} + {marking!r})
assert solved.mark.passed, solved.mark
"""


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def cells_of(text: Path) -> Iterator[NotebookNode]:
    """Each hint and each solution gets a cell of its own, with a tag that says which it is."""
    for cell in jupytext.read(text).cells:
        if cell.cell_type == "code":
            yield cell
            continue
        for part in filter(None, map(str.strip, FOLDED.split(cell.source))):
            kind = SUMMARY.search(part)
            yield new_markdown_cell(part, metadata={"tags": [kind[1].lower()]} if kind else {})


def with_hidden_cells(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    yield new_code_cell(PRELUDE)
    check = None
    for cell in cells:
        if "claim" in tags(cell):
            yield new_code_cell(f"run_apart({cell.source!r});")
            continue
        yield cell
        if cell.source.startswith("course.check("):
            check = cell.source
        if "solution" in tags(cell):
            solution, marking = "".join(CODE.findall(cell.source)), f"mark = {check}"
            yield new_code_cell(EXERCISE.format(solution=solution, marking=marking))


def executed(text: Path) -> tuple[NotebookNode, list[str]]:
    """The notebook that students open, and every error and warning that running it gave."""
    cells = list(cells_of(text))
    whole = new_notebook()
    whole.cells = list(with_hidden_cells(cells))
    NotebookClient(
        whole,
        timeout=400,
        allow_errors=True,
        kernel_name=KERNEL["name"],
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": NOTEBOOKS}},
    ).execute()
    troubles = [f"{text.name}: {each}" for cell in whole.cells for each in troubles_of(cell)]
    shown = [cell for cell in cells if "claim" not in tags(cell)]
    for number, cell in enumerate(shown):
        cell.id = f"cell-{number}"  # random ids would change with every run
    for count, cell in enumerate((c for c in shown if c.cell_type == "code"), start=1):
        tidy(cell, count)
    metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    return new_notebook(cells=shown, metadata=metadata), troubles


def troubles_of(cell: NotebookNode) -> Iterator[str]:
    for output in cell.get("outputs", []):
        if output.output_type == "error":
            yield re.sub(r"\x1b\[[\d;]*m", "", "\n".join(output.traceback))
        elif WARNING.search(output.get("text", "")) and "warns" not in tags(cell):
            yield f"this cell warned:\n{cell.source}\n{output.text}"


def tidy(cell: NotebookNode, count: int) -> None:
    """Keep the output small, and free of anything that belongs to this machine."""
    cell.execution_count = count
    if "slider" in tags(cell):
        cell.outputs = []
    for output in cell.outputs:
        if "execution_count" in output:
            output.execution_count = count
        if output.get("name") == "stderr":
            output.text = WARNING.sub(r"\1\n", output.text)
        if picture := output.get("data", {}).get("image/png"):
            smaller = io.BytesIO()
            image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
            image.quantize(128, Image.Quantize.FASTOCTREE).save(smaller, "png", optimize=True)
            output.data["image/png"] = base64.b64encode(smaller.getvalue()).decode()


def faults(stored: Path, fresh: NotebookNode) -> list[str]:
    """What is wrong with the file that students open."""
    content = stored.read_text(encoding="utf-8")
    kept = [(cell.source, tags(cell)) for cell in nbformat.reads(content, as_version=4).cells]
    has_code = any(cell.cell_type == "code" for cell in fresh.cells)
    found = {
        "differs from its text": kept != [(cell.source, tags(cell)) for cell in fresh.cells],
        "shows no figure": has_code and "image/png" not in content,
        "holds a path of this machine": MACHINE_PATH.search(content),
        f"is larger than {MOST_BYTES:,} bytes": len(content) > MOST_BYTES,
    }
    return [f"{stored.name} {fault}." for fault, present in found.items() if present]


def run(text: Path, check: bool) -> list[str]:
    start, stored = time.monotonic(), NOTEBOOKS / f"{text.stem}.ipynb"
    fresh, troubles = executed(text)
    if not check:
        nbformat.write(fresh, stored)
    print(f"{stored.name}: ran in {time.monotonic() - start:.0f} s", flush=True)
    return troubles + faults(stored, fresh)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    parser.add_argument("numbers", nargs="*", default=[""])
    options = parser.parse_args()
    texts = sorted(p for n in options.numbers for p in NOTEBOOKS.glob(f"text/{n}*.md"))
    if not texts:
        sys.exit("No notebook starts with that number.")
    with ProcessPoolExecutor(2) as pool:
        found = [
            fault for own in pool.map(partial(run, check=options.check), texts) for fault in own
        ]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
