import sys

import pytest

from tests.hpcjobs.launching import Toy


@pytest.fixture
def toy(results, monkeypatch):
    toy = Toy(results)
    monkeypatch.syspath_prepend(toy.module.parent)
    yield toy
    sys.modules.pop("toy_worker", None)
    for launcher in toy.launchers:
        with launcher:
            launcher.kill()


@pytest.fixture
def no_slurm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
