"""The shape of the stored notebooks. ``make check-course`` is what runs them."""

import ast
import json
import re
from pathlib import Path

import pytest

from ab_pymc.course.exercises import EXERCISES

ROOT = Path(__file__).parents[2]
START, *LESSONS = NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
CHECK = re.compile(r'course\.check\("([\w-]+)"')


def cells_of(path):
    """Each cell's kind, which is its tag if it has one, and its source."""
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        kind = "check" if CHECK.match(source) else cell["cell_type"]
        yield [*cell["metadata"].get("tags", []), kind][0], source


def sources(path, *kinds):
    return [source for kind, source in cells_of(path) if kind in kinds]


def test_every_text_has_its_notebook():
    assert [each.stem for each in sorted(ROOT.glob("notebooks/text/*.md"))] == [
        each.stem for each in NOTEBOOKS
    ]


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_each_exercise_has_a_starter_a_check_a_hint_and_a_solution(lesson):
    kinds = " ".join(kind for kind, _ in cells_of(lesson))
    count = len(re.findall("^### Exercise", "\n".join(sources(lesson, "markdown")), re.MULTILINE))
    assert count >= 2
    assert kinds.count("check hint solution") == count
    assert [kinds.count(kind) for kind in ("starter", "check", "hint", "solution")] == [count] * 4


def test_each_exercise_is_set_once():
    checks = [CHECK.match(source)[1] for each in LESSONS for source in sources(each, "check")]
    assert sorted(checks) == sorted(EXERCISES)


def test_at_least_fifteen_solutions_are_pymc_models():
    solutions = [source for each in LESSONS for source in sources(each, "solution")]
    assert sum("pm.Model(" in source for source in solutions) >= 15


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_students_meet_no_assertion_and_miss_no_warning(lesson):
    code = "\n".join(sources(lesson, "code", "starter", "slider", "warns", "claim"))
    assert not any(isinstance(node, ast.Assert) for node in ast.walk(ast.parse(code)))
    assert "quiet" not in code


def test_links_lead_to_notebooks_and_the_start_page_has_them_all():
    def links(path):
        return set(re.findall(r"]\(([^)]+)\)", "\n".join(sources(path, "markdown"))))

    assert set().union(*map(links, NOTEBOOKS)) == links(START) == {each.name for each in LESSONS}
