"""Runs the examples of each page in order, in a folder that holds the digits files.

The line before a block may say ``<!-- not run -->``, or ``<!-- file: NAME -->`` to save it.
"""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import raysl
from jobs.benchmarks import render
from raysl.runs.yaml_text import parse_yaml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:<!-- ([^\n]*?) -->\n+)?^```(\w*)\n(.*?)^```", re.S | re.M)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(ROOT)))


@pytest.mark.slow
@every_page
@pytest.mark.filterwarnings("ignore::raysl.RayslWarning")
def test_examples_run(page, cli, digits):
    names = {"__name__": "__main__"}
    for mark, language, code in BLOCK.findall(page.read_text()):
        if language == "yaml":
            assert parse_yaml(code, page.name) is not None
        if mark.startswith("file: "):
            (digits / mark.removeprefix("file: ")).write_text(code)
        elif language == "python":
            program = compile(code, page.name, "exec")
            if mark != "not run":
                exec(program, names)
        elif language in ("sh", "bash", "shell") and mark != "not run":
            for line in code.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["raysl"]:
                    cli(*words[1:])
                elif words:
                    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
                    subprocess.run(line, shell=True, check=True, env=os.environ | {"PATH": path})


@every_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text())):
        assert (page.parent / target).exists(), target


@every_page
def test_figures_are_those_of_the_results_file(page):
    text = page.read_text()
    assert render.rendered(text, json.loads(render.RESULTS.read_text())) == text


@pytest.mark.filterwarnings("ignore::raysl.RayslWarning")
@pytest.mark.parametrize("name", raysl.__all__[1:])
def test_docstring_examples_run_and_are_in_the_reference(name):
    value = getattr(raysl, name)
    assert f"::: {value.__module__}.{name}\n" in (ROOT / "docs/reference.md").read_text()
    example = doctest.DocTestParser().get_doctest(value.__doc__, {name: value}, name, None, None)
    assert not doctest.DocTestRunner().run(example).failed
