"""The manual's commands and snippets run as written."""

import doctest
import importlib
import re

import config_reference
import pytest
from benches import ROOT
from manual import blocks, follow

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r">>> (?!.*SKIP)")  # the skipped ones need devices or data


def test_the_config_reference_is_current():
    assert config_reference.PAGE.read_text("utf-8") == config_reference.reference()


@pytest.mark.parametrize(
    "path",
    [
        path
        for path in sorted(ROOT.glob("jtc_sim/**/*.py"))
        if EXAMPLE.search(path.read_text("utf-8"))
    ],
    ids=lambda path: path.stem,
)
def test_the_docstrings_examples_hold(path, cli):
    name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    failures, tried = doctest.testmod(importlib.import_module(name))
    assert (failures, tried > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for target in re.findall(r"\]\(([^)#]+)[^)]*\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_commands_and_snippets_run(page, cli):
    def run(words, status):
        if words[0] not in ("reproduce", "budget"):  # which take minutes, and have their own tests
            ran = cli(*words)
            assert ran.status == status, (words, ran.err)

    follow(page, run)


@pytest.mark.slow
def test_the_tutorial_notebook_runs_and_shows_a_result(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum("image/png" in data for data in shown) >= 3
