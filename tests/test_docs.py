"""The manual's links lead somewhere, it names every option, and its examples run."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from test_site import skip_execution

from podium.cli import _build_parser, main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def find_examples(page):
    blocks = re.findall(r"^(<!-- not run: .*? -->\n)?```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for skipped, language, code in blocks if language in ("sh", "python") and not skipped]


def iterate_option_names(parser):
    for action in parser._actions:
        yield from action.option_strings
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from (name, *iterate_option_names(command))


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 100
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_command_and_option_is_documented():
    manual = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in PAGES)))
    assert set(iterate_option_names(_build_parser())) - manual - {"-h"} == set()


def test_the_readme_examples_run(tmp_path, monkeypatch):
    """In this process, on fewer rows, and without the kernel of the model's report."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "records"))
    monkeypatch.setattr("papermill.execute_notebook", skip_execution)
    examples = find_examples(ROOT / "README.md")
    assert {language for language, _ in examples} == {"sh", "python"}
    namespace = {}
    for language, code in examples:
        if language == "python":
            exec(code, namespace)
            continue
        for line in re.sub(r"--rows \d+", "--rows 300", code).replace("\\\n", "").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "podium"
                assert main(words[1:]) == 0, line


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if find_examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment = os.environ | path | {"PODIUM_CACHE_DIR": str(tmp_path / "cache")}
    for language, code in find_examples(page):
        command = ["bash", "-e", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, f"{code}\n{process.stderr}"
