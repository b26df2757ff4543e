import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Tests of the cache turn it on, in a directory of their own.
os.environ["PODIUM_NO_CACHE"] = "1"
# Run records and the digests of outputs stay out of the user's data directory.
_RECORDS_DIRECTORY = TemporaryDirectory()
os.environ["PODIUM_RUNS_DIR"] = _RECORDS_DIRECTORY.name

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def real_data():
    """The directory of a real table by name. The test is skipped where it is absent."""

    def find_directory(name):
        directory = ROOT / "data" / name
        if not directory.is_dir():
            pytest.skip(f"data/{name} is absent: see docs/data.md")
        return directory

    return find_directory


@pytest.fixture
def cached(monkeypatch, tmp_path):
    """Turn the cache on, in a directory of the test's own."""
    monkeypatch.setenv("PODIUM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PODIUM_NO_CACHE")
    return tmp_path / "cache"


@pytest.fixture
def small_portfolio(monkeypatch):
    """One small candidate, one seed and two folds, for tests that do not depend on the portfolio."""
    from podium.automl import iid, portfolio, refitting, search

    def list_first_candidate(*arguments):
        return [portfolio.list_candidates(*arguments)[0].set_params(trees=20, learning_rate=0.3)]

    monkeypatch.setattr(search, "list_candidates", list_first_candidate)
    monkeypatch.setattr(refitting, "MAX_SEED_COUNT", 1)
    monkeypatch.setattr(iid, "FOLD_COUNT", 2)
