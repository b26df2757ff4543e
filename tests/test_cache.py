"""The cache saves work, and is never wrong."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from nbformat import v4
from sklearn.preprocessing import FunctionTransformer

from podium.cli import main
from podium.core import cache, digests
from podium.core.digests import hash_value
from podium.core.setup import using
from podium.datasets.ieee.loader import load_ieee
from podium.models.booster import Booster
from podium.reporting import pages
from podium.reporting.exports import check_exported
from podium.reporting.settings import read_runs
from podium.solutions.registry import SOLUTIONS, get_solution
from podium.workflows.simulate import simulate, simulated

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def use_temporary_directory(cached, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trainings(monkeypatch):
    """A list that grows whenever a booster is trained."""
    trained, train = [], Booster._train
    monkeypatch.setattr(Booster, "_train", lambda *values: trained.append(train(*values)))
    return trained


@pytest.fixture(scope="module")
def contest():
    return simulated("ieee", 600, load=get_solution("ieee-first-xgb").load)


def create_small_solution():
    return get_solution("ieee-first-xgb", "quick").replace(models=[Booster("lightgbm", 5)])


column_values = st.lists(st.sampled_from(["a", "b", "", None, 0, 1.5]), min_size=1, max_size=3)


@given(column_values, column_values, st.sampled_from([object, "str", "category"]))
def test_tables_have_one_digest_exactly_if_they_are_equal(one, other, dtype):
    one, other = (pd.DataFrame({"x": pd.Series(values, dtype=object).astype(dtype)}) for values in (one, other))
    assert hash_value(one) == hash_value(one.copy()) is not None
    assert one.equals(other) or hash_value(one) != hash_value(other)


@pytest.mark.parametrize("name", SOLUTIONS)
def test_every_solution_can_be_cached(name):
    digests = [hash_value(get_solution(name, effort).learner) for effort in ("quick", "quick", "full")]
    assert None not in digests
    assert digests[0] == digests[1] != digests[2]


def test_a_rerun_trains_nothing_and_reports_the_time_of_the_work(contest, trainings):
    first, again = create_small_solution().run(contest), create_small_solution().run(contest)
    assert len(trainings) == 3
    assert again.predictions.equals(first.predictions)
    assert again.validation.probabilities.equals(first.validation.probabilities)
    create_small_solution().replace(seed=1).run(contest)
    assert len(trainings) == 6


@pytest.mark.parametrize("wrap", [functools.partial, functools.cache, functools.wraps(np.mean)])
def test_a_users_function_has_no_digest_however_it_is_wrapped(wrap):
    assert hash_value(wrap(lambda table: table)) is None


def test_a_users_function_is_never_served_stale(contest, trainings):
    column = ["C1"]

    def select_column(table):
        return table[column]

    for solution in (
        create_small_solution().with_feature("mine", select_column),
        create_small_solution().replace(transformer=FunctionTransformer(select_column)),
    ):
        column[0] = "C1"
        before = len(trainings)
        solution.run(contest)
        column[0] = "C2"
        solution.run(contest)
        assert len(trainings) == before + 6


def test_an_edited_data_file_is_read_again_even_with_its_old_size_and_date():
    simulate("ieee", "data", 200)
    path = Path("data/train_transaction.csv")
    before, status = load_ieee("data").rows.ProductCD, path.stat()
    path.write_text(path.read_text().replace(",W,", ",H,"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "W" in set(before[:200]) - set(load_ieee("data").rows.ProductCD[:200])


@pytest.mark.parametrize("pattern", ["*.val", "cache.db"])
def test_a_corrupt_entry_is_recomputed(pattern):
    assert (
        cache.compute_cached("core", "key", lambda: "first")
        == cache.compute_cached("core", "key", lambda: "")
        == "first"
    )
    for path in cache.get_cache_directory().rglob(pattern):
        path.write_bytes(path.read_bytes().replace(b"first", b"wrong")[5 * (pattern == "cache.db") :])
    assert (
        cache.compute_cached("core", "key", lambda: "recomputed")
        == cache.compute_cached("core", "key", lambda: "")
        == "recomputed"
    )


def test_the_size_is_bounded_and_one_command_clears_it(monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 3_000_000)
    for number in range(40):
        cache.compute_cached("core", number, lambda: bytes(200_000))
    assert sum(path.stat().st_size for path in cache.get_cache_directory().rglob("*.val")) < 3_000_000
    assert main(["cache", "clear"]) == 0
    assert cache.compute_cached("core", 39, lambda: "recomputed") == "recomputed"


def test_eviction_removes_only_the_least_recently_used_entries(monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 2_500_000)
    for key in "ab":
        cache.store_cached(key, bytes(1_000_000))
    cache.load_cached("a")
    cache.store_cached("c", bytes(1_000_000))
    assert [key for key in "abc" if cache.load_cached(key)] == ["a", "c"]
    cache.store_cached("too large", bytes(3_000_000))
    assert [key for key in "abc" if cache.load_cached(key)] == ["a", "c"]
    cache.store_cached("d", bytes(2_490_000))
    assert [key for key in "abcd" if cache.load_cached(key)] == ["d"]


def test_two_processes_share_it():
    code = "from podium.core.cache import compute_cached as f; print(sum(f('core', n, lambda: n) for n in range(60)))"
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["1770\n"] * 2
    assert cache.compute_cached("core", 59, lambda: "missed") == 59


def test_an_edited_module_invalidates_its_layer_and_those_above(monkeypatch):
    shutil.copytree(ROOT / "lib" / "podium", "podium", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(digests, "_PACKAGE_DIRECTORY", Path("podium"))
    original_key = cache.compute_cache_key("solutions", 0)
    Path("podium/reporting/helper.py").write_text("EDITED = True")
    assert cache.compute_cache_key("solutions", 0) == original_key is not None
    Path("podium/features/helper.py").write_text("EDITED = True")
    assert cache.compute_cache_key("solutions", 0) is None  # until the process restarts
    monkeypatch.setattr(cache, "LOADED_LAYER_DIGESTS", {layer: digests.hash_layer(layer) for layer in digests.LAYERS})
    assert cache.compute_cache_key("solutions", 0) not in (None, original_key)


def compute_page_key(settings, **overrides):
    Path("settings.ini").write_text(f"[mine]\n{settings}")
    (run,) = read_runs(Path("settings.ini"), Path(), ["mine"], overrides=overrides)
    return pages._compute_page_key(run)


def write_notebook(path, code):
    cells = [v4.new_code_cell('n = 1\ndata = "simulated"', metadata={"tags": ["parameters"]}), v4.new_code_cell(code)]
    nbformat.write(v4.new_notebook(cells=cells), path)


def test_a_users_page_is_cached_only_on_request_and_until_an_input_changes():
    write_notebook("mine.ipynb", "print(n)")
    assert compute_page_key("notebook = mine.ipynb") is None
    settings = "notebook = mine.ipynb\ncache = true"
    with using(cache=False):
        assert compute_page_key(settings) is None
    keys = [compute_page_key(settings), compute_page_key(settings, n="2")]
    assert compute_page_key(settings) == keys[0] is not None
    write_notebook("mine.ipynb", "print(2 * n)")
    keys.append(compute_page_key(settings))
    Path("data").mkdir()
    for content in "ab":
        Path("data/train.csv").write_text(content)
        keys.append(compute_page_key(settings, data="data"))
    assert len(set(keys)) == 5


def test_a_packaged_page_is_cached_until_its_notebook_is_modified(monkeypatch):
    Path("root/nbs/reports").mkdir(parents=True)
    write_notebook("root/nbs/reports/ieee_eda.ipynb", "print(n)")
    monkeypatch.setattr(pages, "get_packaged_root", lambda: Path("root"))
    packaged = "notebook = root/nbs/reports/ieee_eda.ipynb"
    assert compute_page_key(packaged) is not None
    assert compute_page_key(f"{packaged}\ncache = false") is None
    write_notebook("ieee_eda.ipynb", "import helper")
    assert compute_page_key("notebook = ieee_eda.ipynb") is None

    git = ["git", "-C", "root", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "Start"]):
        subprocess.run([*git, *arguments], check=True)
    assert compute_page_key(packaged) is not None
    write_notebook("root/nbs/reports/ieee_eda.ipynb", "import helper")
    assert compute_page_key(packaged) is None


def test_a_library_that_is_behind_its_notebooks_is_an_error():
    for name in ("nbs/core", "lib/podium/core"):
        shutil.copytree(ROOT / name, name)
    check_exported(Path.cwd())
    notebook = Path("nbs/core/cache.ipynb")
    notebook.write_text(notebook.read_text().replace("retry=True", "retry=False"))
    with pytest.raises(ValueError, match=r"lib/ is behind nbs/core/cache\.ipynb"):
        check_exported(Path.cwd())
