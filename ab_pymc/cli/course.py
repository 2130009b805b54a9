"""``ab-pymc course``: a copy of the notebooks, to work in or to hand out."""

import json
from pathlib import Path

import click

from ab_pymc.errors import InputError
from ab_pymc.writing import expanded, write_text

_PACKAGE = Path(__file__).parents[1]


@click.command("course")
@click.argument("folder", default="course")
@click.option(
    "--no-solutions",
    is_flag=True,
    help="Leave out the solutions, and the worked homework assignment for teachers.",
)
def command(folder: str, no_solutions: bool) -> None:
    """Copy the course's notebooks into FOLDER, which is "course" by default.

    A file that has been changed is never replaced.
    """
    target = expanded(folder)
    files = {target / name: text for name, text in _edition(no_solutions).items()}
    # A notebook that differs may hold someone's answers.
    for path, text in sorted(files.items()):
        if path.exists() and path.read_text("utf-8", errors="replace") != text:
            raise InputError(f"{path} holds something else. Remove it, or name another folder.")
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(text, path)
    click.echo(f"The course is in {target}. Open it in Jupyter, and start with 00_start.ipynb.")


def _edition(no_solutions: bool) -> dict[Path, str]:
    # A wheel holds the notebooks inside the package, and a clone beside it.
    source = _PACKAGE / "notebooks"
    source = source if source.is_dir() else _PACKAGE.with_name("notebooks")
    homework = [] if no_solutions else list(source.glob("homework/*"))
    texts = {
        path.relative_to(source): path.read_text("utf-8")
        for path in [*source.glob("*.ipynb"), *filter(Path.is_file, homework)]
    }
    if not texts:
        raise InputError("This installation has no notebooks. Install the package again.")
    return {name: _without_solutions(x) if no_solutions else x for name, x in texts.items()}


def _without_solutions(notebook: str) -> str:
    content = json.loads(notebook)
    content["cells"] = [
        cell for cell in content["cells"] if "solution" not in cell["metadata"].get("tags", [])
    ]
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"
