"""Sphinx settings. What is our own is in _ext/: the pictures, the API pages and the notebooks."""

import sys
from pathlib import Path

import ab_pymc

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "ab_pymc"
release = ab_pymc.__version__
copyright = "the ab_pymc contributors"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.linkcode",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",  # copies MathJax and its fonts into the manual
    "sphinx_click",
    "sphinx_copybutton",
    "sphinx_design",
    "api_pages",
    "course_pages",
    "pictures",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
smartquotes = False  # they would spoil the flags and the JSON in a command's help

myst_enable_extensions = ["colon_fence", "dollarmath"]
myst_dmath_double_inline = True  # as in Jupyter, $$ needs no blank line before it
myst_heading_anchors = 3
nb_execution_mode = "off"  # `make check-course` is what runs the notebooks

autodoc_typehints = "signature"
python_maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
# These keep "a, b" as two names with one description.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False
napoleon_attr_annotations = False  # a field's type need not be what its constructor takes

copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_js_files = ["manual.js"]
html_sidebars = {"index": [], "source/*": []}
html_theme_options = {"secondary_sidebar_items": {"**": ["page-toc"], "index": []}}
