"""The examples in the README and the docs run, each page in a folder of its own."""

import os
import re
import subprocess

import pytest

from support import COMMAND, REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def examples(page, engine=None):
    """Those that need Spark or Ray run among the tests of that engine."""
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in blocks if engine_of(code) == engine]


def engine_of(code):
    return next((name for name in ("spark", "ray") if f"keylake.{name}." in code), None)


def run_examples_for(engine, **names):
    found = [code for page in PAGES for _, code in examples(page, engine)]
    assert found
    for code in found:
        exec(compile(code, f"an example for {engine}", "exec"), names)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page)], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True)


def test_links_lead_somewhere():
    links = [
        page.parent / link
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
