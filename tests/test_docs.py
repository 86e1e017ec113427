"""Every example of the manual runs as written."""

import doctest
import importlib
import io
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import objadapt
from objadapt.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(objadapt.__path__, "objadapt.")
    if not module.name.endswith("__main__")
]


def skip_without_libraries(source):
    for name in re.findall(r"^import (torch|lightgbm|optuna)\b", source, re.MULTILINE):
        pytest.importorskip(name)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("a\nb\ntie\n"))
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    skip_without_libraries(text)
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that tracebacks name the line
        exec(compile(padding + block[1], page, "exec"), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example(script, monkeypatch, capsys, request):
    skip_without_libraries(source := script.read_text(encoding="utf-8"))
    if "OBJADAPT_DATA" in source:
        request.getfixturevalue("data_dir")
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_docstring_examples():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_readmes_commands(capsys):
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    lines = re.findall(r"^objadapt ((?:fit|predict) .*)", text, re.MULTILINE)
    assert [main(shlex.split(line, comments=True)) for line in lines] == [0, 0]
    assert "id,billing,bug,login," in capsys.readouterr().out
    guess = objadapt.load("model.oa").predict(
        {"opened": ["2026-03-02"], "plan": ["pro"], "text": ["My invoice is wrong"]}
    )
    assert guess.tolist() == [[1, 0, 0]]
