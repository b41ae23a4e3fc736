"""Run 1 of three is interrupted half way through its write. Only that run may begin twice."""

import socket
from contextlib import suppress

import pytest

from drugrx.commands.cancel import cancel
from hpcjobs import slurm
from hpcjobs.cluster import ClusterError, SlurmCluster
from hpcjobs.slurm import call
from tests.hpcjobs.launching import until

pytestmark = pytest.mark.slurm


def begin(toy, cluster=None, **more):
    jobs = toy.jobs(3, {1: "hold"})
    toy.run(jobs, cluster or SlurmCluster(), **more)
    toy.await_hold(1)
    assert toy.states() == ["done", "running", "queued"]
    return jobs, toy.survey().jobs["1"].entry.slurm_id


def assert_each_run_is_there_once(toy):
    until(lambda: toy.states() == ["done"] * 3)
    toy.assert_complete(3)
    assert toy.starts() == {0: 1, 1: 2, 2: 1}


def assert_comes_back_by_itself(toy):
    until(lambda: toy.starts()[1] == 2)
    toy.release()
    assert_each_run_is_there_once(toy)
    assert toy.result(1)["SLURM_RESTART_COUNT"] == "1"


def assert_same_command_finishes(toy, jobs):
    toy.release()
    outcome = toy.run(jobs, SlurmCluster(wait=True))
    assert "1 already finished, 0 already queued, 2 submitted" in outcome.message
    assert_each_run_is_there_once(toy)


def test_preemption_requeues(toy):
    begin(toy)
    call("sbatch", "--partition=urgent", "-c8", "--output=/dev/null", "--wrap=true")
    assert_comes_back_by_itself(toy)


def test_a_node_that_goes_down(toy):
    begin(toy)
    node = f"NodeName={socket.gethostname().partition('.')[0]}"
    call("scontrol", "update", node, "State=DOWN", "Reason=test")
    with suppress(ClusterError):  # it may have come back by itself
        call("scontrol", "update", node, "State=RESUME")
    assert_comes_back_by_itself(toy)


def test_time_out_requeues_and_the_last_step_waits(toy):
    seen = toy.root / "seen"
    script = f"import os; open({str(seen)!r}, 'w').write(str(os.listdir({str(toy.root)!r})))"
    _, slurm_id = begin(toy, SlurmCluster(time=10), then=["-c", script])
    call("scontrol", "update", f"JobId={slurm_id}", "EndTime=now+45")  # within the warning's 50 s
    assert_comes_back_by_itself(toy)
    assert "release" in until(lambda: seen.exists() and seen.read_text())


def test_time_out_with_no_requeue_left_is_a_failure(toy, monkeypatch):
    jobs, slurm_id = begin(toy, SlurmCluster(requeues=0))
    call("scontrol", "update", f"JobId={slurm_id}", "EndTime=now+1")
    until(lambda: toy.states() == ["done", "failed", "failed"])
    assert "TIMEOUT" in toy.survey().jobs["1"].failure.cause
    with monkeypatch.context() as later:  # Slurm has forgotten the task
        later.setattr(slurm, "queue", dict)
        assert "DUE TO TIME LIMIT" in toy.survey().jobs["1"].failure.cause
    assert_same_command_finishes(toy, jobs)


def test_scancel(toy, monkeypatch):
    jobs, slurm_id = begin(toy)
    call("scancel", slurm_id)
    until(lambda: toy.states() == ["done", "cancelled", "cancelled"])
    assert toy.stored() == {"0"}
    with monkeypatch.context() as later:
        later.setattr(slurm, "queue", dict)
        assert toy.states() == ["done", "cancelled", "cancelled"]
    assert_same_command_finishes(toy, jobs)


def test_drugrx_cancel_stops_the_last_step_too(toy):
    jobs, _ = begin(toy, then=["-c", "print('ran')"])
    (sweep,) = toy.sweeps()
    cancel()
    assert toy.states() == ["done", "cancelled", "cancelled"]
    until(lambda: not call("squeue", "-h"))
    assert not sweep.task_log(sweep.last_step).exists()
    assert_same_command_finishes(toy, jobs)


def test_sigkill(toy):
    jobs = toy.jobs(3, {1: "kill task"})
    failures = toy.run(jobs, SlurmCluster(wait=True)).failures
    assert [failure.label for failure in failures] == ["toy 1", "toy 2"]
    assert {name for name in toy.stored() if not name.startswith(".")} == {"0"}
    assert_same_command_finishes(toy, jobs)
