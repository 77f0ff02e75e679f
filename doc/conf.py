"""Sphinx configuration; build with ``make doc``."""

from importlib.metadata import version as installed_version

project = "sklearn_ftrl"
copyright = "2026, The sklearn_ftrl developers"
release = installed_version(project)

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
# The files in measured/ are written by the benchmarks, and included by other pages.
exclude_patterns = ["_build", "_templates", "measured", "auto_examples/*.ipynb"]
templates_path = ["_templates"]
html_theme = "furo"
html_title = project
default_role = "literal"

myst_enable_extensions = ["deflist", "dollarmath"]
myst_heading_anchors = 3

autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    # Scripts that draw nothing are for the command line.
    "ignore_pattern": r"demo\.py",
    "download_all_examples": False,
    "write_computation_times": False,
}
