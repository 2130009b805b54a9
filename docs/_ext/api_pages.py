"""A page for each public name, by autosummary, with readable types and links to the source.

The links are linkcode's. viewcode finds no source for properties or for inherited methods.
"""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode
from sphinx.util.typing import stringify_annotation

import ab_pymc

MODULES = [
    ab_pymc,
    *filter(inspect.ismodule, (getattr(ab_pymc, name) for name in dir(ab_pymc))),
]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
CLASSES = {thing: name for name, thing in PUBLIC.items() if inspect.isclass(thing)}
HEADINGS = FUNCTIONS, TYPES, ERRORS = "Functions", "Classes", "Errors and warnings"


def heading_of(thing: Any) -> str:
    if not inspect.isclass(thing):
        return FUNCTIONS
    return ERRORS if issubclass(thing, Exception) else TYPES


def outline(cls: type) -> dict[str, list[str]]:
    """What a class's page lists: its public bases, and the members that this package wrote."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ab_pymc")]
    names = sorted({name for base in ours for name in vars(base) if not name.startswith("_")})
    names = [name for name in names if source_of(f"{CLASSES[cls]}.{name}")]
    methods = [name for name in names if callable(getattr(cls, name))]
    return {
        "bases": [CLASSES[base] for base in ours[1:] if base in CLASSES][:1],
        "methods": methods,
        "properties": [name for name in names if name not in methods],
    }


def configure(app: Sphinx, config: Config) -> None:
    contents = {module.__name__: {heading: [] for heading in HEADINGS} for module in MODULES}
    for name, thing in PUBLIC.items():
        module, _, short = name.rpartition(".")
        contents[module][heading_of(thing)].append(short)
    outlines = {name: outline(cls) for cls, name in CLASSES.items()}
    config.autosummary_context = {"contents": contents, "outlines": outlines}
    # Study and study would be one file on macOS and Windows.
    twins = {name: f"{name}-class" for name in CLASSES.values() if name.lower() in PUBLIC}
    config.autosummary_filename_map = twins
    config.linkcode_resolve = source_link
    for stub in (app.srcdir / "api").glob("*.rst"):
        if stub.stem not in {*PUBLIC, *contents, *twins.values()}:
            stub.unlink()


def hide_constructor(
    app: Sphinx, what: str, name: str, thing: Any, *rest: Any
) -> tuple[str, None] | None:
    """Results are made by the package, so their constructors are no part of the API."""
    if what != "class" or not is_dataclass(thing) or "Parameters\n---" in inspect.getdoc(thing):
        return None
    return "", None


def type_attributes(
    app: Sphinx, what: str, name: str, thing: Any, options: Any, lines: list[str]
) -> None:
    """Give each entry under Attributes the type of its field."""
    if what != "class" or not is_dataclass(thing) or "Attributes" not in lines:
        return
    types = {field.name: stringify_annotation(field.type, "smart") for field in fields(thing)}
    for number in range(lines.index("Attributes"), len(lines)):
        if all(each in types for each in lines[number].split(", ")):
            shown = ", ".join(dict.fromkeys(types[each] for each in lines[number].split(", ")))
            linked = re.sub(r"~?([\w.]*\w)", r"\\ :py:class:`~\1`\\ ", shown)
            lines[number] += " : " + linked.replace("|", r"\|").strip("\\ ")


def link_type(
    app: Sphinx, env: BuildEnvironment, node: pending_xref, text: nodes.Element
) -> nodes.reference | None:
    """An annotation names a type as its own module does, so find it by the last part alone."""
    if node.get("refdomain") != "py":
        return None
    short = node["reftarget"].rpartition(".")[2]
    for name, entry in env.domains.python_domain.objects.items():
        if entry.objtype in ("class", "exception", "type") and name.rpartition(".")[2] == short:
            shown = text if isinstance(text, nodes.literal) else nodes.Text(short)
            return make_refnode(app.builder, node["refdoc"], entry.docname, entry.node_id, shown)
    return None


@cache
def source_of(name: str) -> tuple[str, int] | None:
    """The module and the line at which a function, class or member of ours is written."""
    thing = pkgutil.resolve_name(name)
    thing = inspect.unwrap(getattr(thing, "fget", getattr(thing, "func", thing)))
    if not inspect.isroutine(thing) and not inspect.isclass(thing):
        return None
    if not thing.__module__.startswith("ab_pymc"):
        return None
    return thing.__module__, inspect.getsourcelines(thing)[1]


def source_link(domain: str, info: dict[str, str]) -> str | None:
    if not info.get("module"):  # an alias, from the list of types
        return None
    module, line = source_of(f"{info['module']}:{info['fullname']}")
    return f"../source/{module}.html#line-{line}"


def source_pages(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    members = [
        f"{name}.{member}"
        for name, listed in app.config.autosummary_context["outlines"].items()
        for member in listed["methods"] + listed["properties"]
    ]
    for module in sorted({source_of(name)[0] for name in [*PUBLIC, *members]}):
        code = inspect.getsource(import_module(module))
        shown = app.builder.highlighter.highlight_block(
            code, "python", linenos="inline", linespans="line"
        )
        body = f'<h1>Source of {module}</h1><div class="module-source">{shown}</div>'
        yield f"source/{module}", {"title": module, "body": body}, "page.html"


def setup(app: Sphinx) -> None:
    app.connect("config-inited", configure)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("autodoc-process-docstring", type_attributes, priority=400)  # before napoleon
    app.connect("missing-reference", link_type)
    app.connect("html-collect-pages", source_pages)
