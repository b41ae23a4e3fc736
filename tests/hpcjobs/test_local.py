import json
import os
import resource
import signal
from dataclasses import replace

import pytest

from drugrx.commands.cancel import cancel
from drugrx.commands.status import status
from drugrx.errors import InputError
from hpcjobs import pool
from hpcjobs.cluster import Cluster, ClusterError
from tests.hpcjobs.launching import until

pytestmark = pytest.mark.usefixtures("no_slurm")


def test_workers_are_reused_and_finished_jobs_are_skipped(toy):
    seen = []
    toy.run(toy.jobs(4), Cluster(workers=2), progress=lambda *counts: seen.append(counts))
    assert seen == [(n, 4) for n in range(5)]
    assert len({toy.result(n)["pid"] for n in range(4)}) == 2

    outcome = toy.run(toy.jobs(6) * 2, Cluster())
    assert outcome.finished and outcome.message == "6 runs: 4 already finished, 2 run now."
    toy.assert_complete(6)
    assert set(toy.starts().values()) == {1}
    assert not list(toy.root.glob("jobs/attempts/*"))


@pytest.mark.parametrize(
    ("act", "cause", "logged"),
    [
        ("raise", "ValueError: bad input in 1", "Traceback"),
        ("SIGKILL", "lack of memory", ""),
        ("SIGSEGV", "Segmentation fault", "toy_worker.py"),
        ("return", "returned without creating", ""),
    ],
)
def test_a_failing_job_stops_no_other(toy, capsys, act, cause, logged):
    (failure,) = toy.run(toy.jobs(3, {1: act}), Cluster(workers=1)).failures
    assert failure.label == "toy 1" and cause in failure.cause
    assert logged in failure.log.read_text()
    assert toy.states() == ["done", "failed", "done"]
    assert toy.result(0)["pid"] != toy.result(2)["pid"]
    status()
    assert f"toy 1\n  {failure.cause}\n  Log: {failure.log}" in capsys.readouterr().out

    assert not toy.run(toy.jobs(3), Cluster()).failures
    assert toy.states() == ["done"] * 3


def test_what_a_job_prints_is_shown(toy, capsys):
    toy.run(toy.jobs(2, say="Vorsicht: ü"), Cluster(workers=1))
    assert capsys.readouterr().err == "Vorsicht: ü" * 2


@pytest.mark.parametrize(("threads", "workers"), [(1, 4), (2, 2), (3, 1), (9, 1)])
def test_threads_share_out_the_cores(toy, monkeypatch, threads, workers):
    monkeypatch.setattr(pool, "usable_cores", lambda: 4)
    toy.run(toy.jobs(6, threads=threads), Cluster())
    assert len({toy.result(n)["pid"] for n in range(6)}) == workers


def test_a_group_is_kept_together(toy):
    toy.run([replace(job, group="ab"[int(job.id) % 2]) for job in toy.jobs(4)], Cluster(workers=1))
    assert list(toy.starts()) == [0, 2, 1, 3]


def test_a_slow_job_holds_up_no_other_and_two_launches_share_the_work(toy):
    jobs = toy.jobs(8, {0: "hold"})
    launchers = [toy.start(jobs, Cluster(workers=1)) for _ in range(2)]
    until(lambda: toy.stored() >= set("1234567"))
    assert [launcher.poll() for launcher in launchers] == [None, None]
    toy.release()
    assert [launcher.wait(60) for launcher in launchers] == [0, 0]
    toy.assert_complete(8)
    assert set(toy.starts().values()) == {1}


def interrupted(toy, interrupt):
    jobs = toy.jobs(3, {1: "hold"})
    launcher = toy.start(jobs, Cluster(workers=1))
    toy.await_hold(1)
    assert toy.states() == ["done", "running", "queued"]
    interrupt(launcher)
    launcher.communicate(timeout=60)
    left = toy.stored(), toy.states()
    toy.release()
    toy.run(jobs, Cluster())
    toy.assert_complete(3)
    assert toy.starts() == {0: 1, 1: 2, 2: 1}
    return left


def test_ctrl_c_leaves_no_draft(toy):
    left = interrupted(toy, lambda launcher: os.killpg(launcher.pid, signal.SIGINT))
    assert left == ({"0"}, ["done", "cancelled", "cancelled"])


def test_drugrx_cancel_stops_a_local_sweep(toy):
    assert interrupted(toy, lambda _: cancel()) == ({"0"}, ["done", "cancelled", "cancelled"])


def test_a_kill_during_a_write_leaves_no_half_written_run_and_no_worker(toy):
    def kill(launcher):
        launcher.kill()
        launcher.wait()
        until(lambda: toy.states() == ["done", "failed", "cancelled"])

    stored, _ = interrupted(toy, kill)
    assert {name for name in stored if not name.startswith(".")} == {"0"}


def test_a_write_that_runs_out_of_room_leaves_nothing(toy):
    jobs = toy.jobs(2)
    jobs[0].payload["size"] = 2**25
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        (failure,) = toy.run(jobs, Cluster(workers=1)).failures
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.cause.startswith("OSError")
    assert toy.stored() == {"1"}


def test_the_last_step_runs_even_when_nothing_was_left(toy, capfd):
    for _ in range(2):
        toy.run(toy.jobs(1), Cluster(), then=["-c", "print('rendered')"])
    assert capfd.readouterr().out == "rendered\n" * 2
    with pytest.raises(ClusterError, match="status 3"):
        toy.run(toy.jobs(1), Cluster(), then=["-c", "raise SystemExit(3)"])


def test_a_dry_run_lists_the_jobs_and_writes_nothing(toy):
    outcome = toy.run(toy.jobs(2), Cluster(dry_run=True), then=["-c", "raise SystemExit(3)"])
    assert not outcome.finished and outcome.message.endswith("toy 0\n  toy 1")
    assert [path.name for path in toy.root.iterdir()] == ["source"]


def test_cancel_does_not_guess_between_two_sweeps(toy, capsys):
    jobs = toy.jobs(2, {0: "hold", 1: "hold"})
    launchers = [toy.start([job], Cluster()) for job in jobs]
    toy.await_hold(0)
    toy.await_hold(1)
    with pytest.raises(InputError, match="Several sweeps"):
        cancel()
    with pytest.raises(ClusterError, match="No sweep is called 'tyo'"):
        cancel("tyo")
    cancel(toy.survey().jobs["1"].sweep.id)
    assert "was cancelled" in launchers[1].communicate(timeout=60)[0]

    capsys.readouterr()
    status("toy")
    shown = capsys.readouterr().out
    assert "running    0  toy 0" in shown and "cancelled  1  toy 1" in shown


def test_status_follows_a_results_folder_that_was_moved(toy, monkeypatch, tmp_path, capsys):
    status()
    assert "No runs" in capsys.readouterr().out
    toy.run(toy.jobs(2), Cluster())
    monkeypatch.setenv("DRUGRX_RESULTS", str(toy.root.rename(tmp_path / "moved")))
    status()
    head, row = (line.split()[-5:] for line in capsys.readouterr().out.splitlines())
    assert dict(zip(head, map(json.loads, row), strict=True)) == {
        "queued": 0,
        "running": 0,
        "done": 2,
        "failed": 0,
        "cancelled": 0,
    }
