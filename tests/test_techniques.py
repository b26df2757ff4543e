"""The links in docs/techniques.md lead to notebooks that exist and to names that can be imported."""

import importlib
import json
import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
FUNCTION = re.compile(r"\[`([A-Za-z]\w*)`\]\((\.\./nbs/[\w/]+\.ipynb)\)")
REPORT = re.compile(r"\[(\w+)\]\((\.\./nbs/reports/\1\.ipynb)\)")


def read_techniques():
    """The table's rows by column, without the headings of the stages."""
    lines = (DOCS / "techniques.md").read_text(encoding="utf-8").splitlines()
    header, _, *rows = ([cell.strip() for cell in line[1:-1].split("|")] for line in lines if line.startswith("|"))
    records = [dict(zip(header, row, strict=True)) for row in rows if any(row[1:])]
    assert records
    return records


def list_links(column, pattern):
    return sorted({link for row in read_techniques() for link in pattern.findall(row[column])})


def import_exported_module(notebook):
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    (name,) = re.findall(r"^#\| *default_exp +(\S+)", code, re.MULTILINE)
    return importlib.import_module(f"podium.{name}")


def test_each_cell_has_one_or_two_well_formed_links_or_says_none():
    for row in read_techniques():
        for column, pattern in (("function", FUNCTION), ("report", REPORT)):
            rest, count = pattern.subn("", row[column])
            assert rest == "none" or (count in (1, 2) and "]" not in rest), f"{row['technique']}: {row[column]}"


def test_every_linked_notebook_exists():
    paths = {path for _, path in list_links("function", FUNCTION) + list_links("report", REPORT)}
    assert [path for path in sorted(paths) if not (DOCS / path).is_file()] == []


def test_every_name_is_defined_in_the_module_that_its_notebook_exports():
    for name, path in list_links("function", FUNCTION):
        module = import_exported_module(DOCS / path)
        assert name in module.__all__, f"{path} does not export {name}"
        assert getattr(module, name).__module__ == module.__name__, f"{name} is not defined in {path}"
