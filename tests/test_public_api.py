"""The public API: what is exported, and how it is documented."""

import doctest
import inspect
import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import podium
from podium.core.digests import LAYERS
from podium.reporting.exports import list_notebooks

ROOT = Path(__file__).parent.parent
for_each_package = pytest.mark.parametrize("package_name", LAYERS)


def import_modules(package_name):
    paths = sorted((ROOT / "lib" / "podium" / package_name).rglob("[!_]*.py"))
    return [import_module(".".join(path.relative_to(ROOT / "lib").with_suffix("").parts)) for path in paths]


def iterate_public_callables(module):
    """Each public function and class, and each public method that podium defines."""
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value):
            yield value
        elif inspect.isclass(value) and not issubclass(value, BaseException):
            yield value
            methods = [method for key, method in vars(value).items() if inspect.isfunction(method) and key[0] != "_"]
            yield from (method for method in methods if method.__module__.startswith("podium."))


def find_undocumented(value):
    signature = inspect.signature(value)
    parameters = set(signature.parameters) - {"self", "cls"}
    if getattr(value, "_is_protocol", False):
        parameters = set()
    docstring = inspect.getdoc(value) or ""
    if not docstring or docstring.startswith(f"{value.__name__}("):  # a dataclass has its signature by default
        return ["docstring"]
    for base in getattr(value, "__mro__", ())[1:]:
        if f"`{base.__name__}`" in docstring:  # it refers to the parameters of its base class
            docstring += inspect.getdoc(base)
    return sorted(name for name in parameters - set(re.findall(r"\w+", docstring)) if name[0] != "_")


def test_import_podium_imports_no_heavy_library():
    code = "import sys, podium, podium.cli; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"numpy", "pandas", "polars", "sklearn"}.isdisjoint(module_names)


def test_the_top_level_names_resolve():
    assert {"PodiumClassifier", "Solution", "record", "__version__"} <= set(podium.__all__)
    assert all(getattr(podium, name) for name in podium.__all__)


@for_each_package
def test_a_package_exports_the_public_names_of_its_modules(package_name):
    package = import_module(f"podium.{package_name}")
    submodule_names = {path.stem for path in Path(package.__file__).parent.iterdir()}
    expected = {name: getattr(module, name) for module in import_modules(package_name) for name in module.__all__}
    assert set(package.__all__) == expected.keys() - submodule_names
    assert [name for name in package.__all__ if getattr(package, name) is not expected[name]] == []


@for_each_package
def test_every_public_docstring_names_each_parameter(package_name):
    callables = [value for module in import_modules(package_name) for value in iterate_public_callables(module)]
    assert {value.__qualname__: names for value in callables if (names := find_undocumented(value))} == {}


@for_each_package
def test_the_doctests_pass(package_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "records"))
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    modules = import_modules(package_name)
    assert [module.__name__ for module in modules if doctest.testmod(module, optionflags=flags).failed] == []


def test_every_library_notebook_has_an_example():
    names = []
    for path in list_notebooks(ROOT):
        if path.parent.name == "reports" or path.stem in ("index", "api"):
            continue
        sources = [
            "".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"
        ]
        if all(re.match(r"#\| (export|default_exp|eval: false)", source) for source in sources):
            names.append(path.relative_to(ROOT).as_posix())
    assert names == []
