import pytest

from tests.runs.desk import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    return Desk(tmp_path / "desk", monkeypatch)
