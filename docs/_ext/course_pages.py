"""The course's notebooks as pages: shown as they are stored, each with a link to download it."""

import shutil

from docutils import nodes
from sphinx.addnodes import download_reference
from sphinx.application import Sphinx
from sphinx.config import Config


def copy_notebooks(app: Sphinx, config: Config) -> None:
    """Sphinx reads only from its own folder."""
    shutil.rmtree(app.srcdir / "course", ignore_errors=True)
    (app.srcdir / "course").mkdir()
    for notebook in (app.srcdir.parent / "notebooks").glob("*.ipynb"):
        shutil.copy2(notebook, app.srcdir / "course")


def offer_download(app: Sphinx, page: nodes.document) -> None:
    folder, _, name = app.env.docname.partition("/")
    if folder == "course":
        link = download_reference("", "Download this notebook", reftarget=f"{name}.ipynb")
        title = page.next_node(nodes.title)
        title.parent.insert(1, nodes.paragraph("", "", link, classes=["notebook-download"]))


def setup(app: Sphinx) -> None:
    app.connect("config-inited", copy_notebooks)
    app.connect("doctree-read", offer_download, priority=400)  # before Sphinx collects downloads
