import pytest

from hpcjobs.slurm import call
from tests.hpcjobs.conftest import toy  # noqa: F401
from tests.hpcjobs.launching import until
from tests.slurm.daemons import slurm


@pytest.fixture(scope="session")
def slurm_env():
    with slurm(max_array_size=5) as env:
        yield env


@pytest.fixture(autouse=True)
def empty_queue(slurm_env, monkeypatch):
    for key, value in slurm_env.items():
        monkeypatch.setenv(key, value)
    yield
    call("scancel", "--me")
    until(lambda: not call("squeue", "-h"))
