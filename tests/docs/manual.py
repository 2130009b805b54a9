"""The built manual: ``make check-manual`` builds it and runs these."""

import html
import inspect
import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup, SoupStrainer

import ab_pymc as ab
from ab_pymc.cli import main
from tests.render.test_report import FLAGS

ROOT = Path(__file__).parents[2]
BUILT = ROOT / "docs/_build/html"
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
MODULES = [ab, *filter(inspect.ismodule, (getattr(ab, name) for name in dir(ab)))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
OUTSIDE = re.compile(
    r"""(?:\b(?:src|srcset|data|poster)=|<link\b[^>]*\bhref=|\burl\(|@import\s)"""
    r"""["']?((?:https?:)?//[^"')\s>]+)"""
)
# Other libraries' types, which need no link: Python's, and those that api.md introduces.
FAMILIAR = (
    "Any Callable Iterable Mapping None PathLike Path Self Sequence "
    "ArrayLike NDArray DataFrame Series Index DataTree Dataset Figure Model"
)
WIDTHS = (360, 1280)


@cache
def article(page: Path) -> BeautifulSoup:
    return BeautifulSoup(page.read_text("utf-8"), "html.parser", parse_only=SoupStrainer("article"))


@cache
def api_page(name: str) -> Path:
    """The page that the summary table of the name's module links to."""
    table = article(BUILT / f"api/{name.rpartition('.')[0]}.html")
    link = table.select_one(f'table.autosummary td:first-child a[title="{name}"]')
    assert link, f"{name} is in no summary table"
    return BUILT / "api" / urlsplit(link["href"]).path


def pages() -> list[Path]:
    """Every written page and notebook, and enough of the API to use each of its templates."""
    return [
        *(BUILT / f"{page.stem}.html" for page in sorted(ROOT.glob("docs/*.md"))),
        *(BUILT / f"commands/{name}.html" for name in main.list_commands(None)),
        *(BUILT / f"course/{notebook.stem}.html" for notebook in NOTEBOOKS),
        *(BUILT / f"api/{module.__name__}.html" for module in MODULES),
        *(api_page(name) for name in PUBLIC if name.count(".") == 1),
    ]


def test_no_page_or_style_names_an_outside_host():
    files = [*BUILT.rglob("*.html"), *BUILT.rglob("*.css")]
    assert len(files) > len(PUBLIC)
    assert [found for file in files for found in OUTSIDE.findall(file.read_text("utf-8"))] == []
    bad = (
        '<script src="https://a.invalid/x"><link rel="x" href="//b.invalid"> url(http://c.invalid)'
    )
    assert len(OUTSIDE.findall(bad)) == 3


def test_each_public_name_has_a_page_of_its_own():
    for name in PUBLIC:
        assert article(api_page(name)).find("dt", id=name), name
    assert len({str(api_page(name)).lower() for name in PUBLIC}) == len(PUBLIC)


def test_each_public_member_is_described():
    for name, cls in PUBLIC.items():
        ours = [b for b in getattr(cls, "__mro__", []) if b.__module__.startswith("ab_pymc")]
        for member, thing in (pair for base in ours for pair in vars(base).items()):
            if member[0] != "_" and (inspect.isfunction(thing) or isinstance(thing, property)):
                assert article(api_page(name)).find("dt", id=f"{name}.{member}"), (name, member)


def test_no_description_of_a_property_is_taken_for_its_type():
    """Napoleon reads what comes before a colon in the first line as a type."""
    for name in PUBLIC:
        assert not article(api_page(name)).select("dl.property dl.field-list"), name


def signatures() -> list[BeautifulSoup]:
    return [each for name in PUBLIC for each in article(api_page(name)).select("dt.sig")]


def test_each_function_shows_what_it_takes_and_returns():
    for signature in signatures():
        if {"function", "method"} & set(signature.parent["class"]):
            assert signature.select_one(".sig-return"), signature["id"]
            for parameter in signature.select(".sig-param"):
                assert ":" in parameter.text or parameter.text in "*/", signature["id"]


def test_each_type_is_familiar_or_links_to_its_meaning():
    unexplained = set()
    for signature in signatures():
        for part in signature.select(".sig-param > .n ~ .n, .sig-return, .sig-name ~ .property"):
            text = " ".join(each for each in part.strings if not each.find_parent("a"))
            unexplained |= set(re.findall(r"\b[A-Z]\w+|ab_pymc\S*", text)) - set(FAMILIAR.split())
    assert unexplained == set()
    assert article(api_page("ab_pymc.compare")).select_one('.sig-param a[href$="#Seed"]')


def test_each_source_link_leads_to_the_definition():
    @cache
    def lines(file: str) -> list[str]:
        text = (BUILT / "api" / file).read_text("utf-8")
        return [re.sub("<[^>]*>", "", line) for line in text.split('<span id="line-')]

    for signature in signatures():
        link = urlsplit(signature.select_one("a:has(.viewcode-link)")["href"])
        following = "".join(lines(link.path)[int(link.fragment.removeprefix("line-")) :][:20])
        defined = re.search(r"(?:def|class) (\w+)", following)[1]
        assert defined == signature["id"].rpartition(".")[2]


@pytest.mark.parametrize(
    "page",
    [
        "index",
        "output",
        "conjugate",
        "algorithms",
        "infinite",
        "checking",
        "validation",
        "laboratory",
    ],
)
def test_a_page_about_plots_has_its_pictures(page):
    asked = (ROOT / f"docs/{page}.md").read_text("utf-8").count("<!-- picture:")
    shown = [BUILT / image["src"] for image in article(BUILT / f"{page}.html").select("img[alt]")]
    assert len({image.read_bytes() for image in shown}) == asked > 0


def test_every_plot_function_is_pictured():
    text = (ROOT / "docs/output.md").read_text("utf-8")
    pictured = re.findall(r"plots\.(\w+)\([^`]*```\n\n<!-- picture:", text)
    assert set(pictured) == set(ab.plots.__all__)


@pytest.mark.parametrize("name", main.list_commands(None))
def test_a_command_has_a_page_with_its_flags(name):
    text = article(BUILT / f"commands/{name}.html").text
    flags = [flag for each in main.get_command(None, name).params for flag in each.opts]
    assert f"ab-pymc {name} [OPTIONS]" in text
    assert [flag for flag in flags if flag.startswith("--") and flag not in text] == []
    assert not re.search(r" \N{EN DASH}\w", text)  # a flag whose hyphens were taken for a dash


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda notebook: notebook.stem)
def test_a_notebook_can_be_downloaded(notebook):
    link = article(BUILT / f"course/{notebook.stem}.html").select_one("a.download")
    file = BUILT / "course" / unquote(link["href"])
    assert (file.name, file.read_bytes()) == (notebook.name, notebook.read_bytes())


def opened(address: str, folder: Path, *flags: str) -> str:
    """The page once its scripts have run, none of which may raise an error."""
    root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    browser = next(filter(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    words = [
        *(browser, *FLAGS.split(), *root, *flags, f"--user-data-dir={folder / 'profile'}"),
        "--host-resolver-rules=MAP * ~NOTFOUND",  # no network, wherever the test runs
        "--enable-logging=stderr",
    ]
    printed = subprocess.run(
        [*words, address], capture_output=True, encoding="utf-8", check=True, timeout=600
    )
    errors = re.findall(r'"Uncaught .*', printed.stderr)
    assert not errors, errors[0]
    return printed.stdout


@pytest.mark.browser
def test_the_search_works_from_a_disk_and_raises_no_error(tmp_path):
    budget = "--virtual-time-budget=3000"
    page = opened(f"{(BUILT / 'search.html').as_uri()}?q=otter", tmp_path, budget)
    assert BeautifulSoup(page, "html.parser").select('ul.search a[href^="homework.html"]')
    (broken := tmp_path / "broken.html").write_text("<script>null.x</script>")
    with pytest.raises(AssertionError, match="Uncaught TypeError"):
        opened(broken.as_uri(), tmp_path)


def faults_in_a_browser(shown: list[Path], folder: Path) -> dict[Path, list[str]]:
    given = {"pages": [page.as_uri() for page in shown], "widths": WIDTHS, "root": BUILT.as_uri()}
    folder.mkdir()
    harness = folder / "harness.html"
    harness.write_text(
        '<!DOCTYPE html><meta charset="utf-8"><pre id="found"></pre><iframe height="800"></iframe>'
        f'<script src="{Path(__file__).with_name("faults.js").as_uri()}"></script>'
        f"<script>survey({json.dumps(given)})</script>"
    )
    page = opened(
        harness.as_uri(),
        folder,
        "--allow-file-access-from-files",  # for the harness to look into its frame
        "--virtual-time-budget=600000",  # keeps Chromium open until the survey is done
    )
    found = re.search(r'<pre id="found">(.*?)</pre>', page, re.DOTALL)[1]
    return dict(zip(shown, json.loads(html.unescape(found)), strict=True))


@pytest.mark.browser
def test_in_a_browser_formulas_are_drawn_and_nothing_is_cut_off(tmp_path):
    broken = tmp_path / "broken.html"
    broken.write_text(
        f'<article><pre style="overflow: auto">{"x" * 500}</pre><img src="absent.png">'
        '<span class="math">x</span><table><td><div style="width: 2000px"></table>'
        f'<h1 style="overflow-wrap: anywhere">{"x" * 200}</h1></article>'
    )
    longest = [
        max(BUILT.glob(f"{kind}/*"), key=lambda page: len(page.name)) for kind in ("api", "source")
    ]
    shown = [*pages(), *longest, broken]
    with ThreadPoolExecutor(2) as pool:
        halves = [shown[::2], shown[1::2]]
        first, second = pool.map(faults_in_a_browser, halves, [tmp_path / "a", tmp_path / "b"])
    faults = first | second
    kinds = {"request", "picture", "formula", "code", "table", "page", "heading"}
    assert {fault.partition(" ")[0] for fault in faults.pop(broken)} == kinds
    listed = [f"{page.name}: {fault}" for page, own in faults.items() for fault in own]
    assert not listed, "\n".join(listed)
