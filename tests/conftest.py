import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

REAL_DATA = os.environ.get("DRUGRX_DATA") and Path(os.environ["DRUGRX_DATA"]).absolute()


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    """Each test writes to a results folder of its own, and sees no real data unless it asks."""
    monkeypatch.setenv("DRUGRX_RESULTS", str(tmp_path / "results"))
    monkeypatch.setenv("DRUGRX_DATA", str(tmp_path / "data"))
    return tmp_path / "results"


@pytest.fixture
def real_data(monkeypatch):
    """`real_data("paper")` gives that folder of DRUGRX_DATA, or skips the test."""

    def folder(name):
        if not REAL_DATA or not (REAL_DATA / name).is_dir():
            pytest.skip(f"DRUGRX_DATA has no folder {name}")
        monkeypatch.setenv("DRUGRX_DATA", str(REAL_DATA))
        return REAL_DATA / name

    return folder
