"""Packs unfinished jobs into Slurm arrays, submits them and follows them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from hpcjobs import slurm
from hpcjobs.cluster import ClusterError, SlurmCluster
from hpcjobs.damage import lock_at
from hpcjobs.job import Job, Outcome, Progress
from hpcjobs.ledger import Array, Sweep, names_in, stored_sweeps
from hpcjobs.sbatch import Scripts
from hpcjobs.snapshot import Snapshot
from hpcjobs.states import Standing, survey

T = TypeVar("T")

_LONGEST_POLL_SECONDS = 30


def pack(jobs: Sequence[Job], cluster: SlurmCluster, limit: int, name: str) -> list[Array]:
    """Jobs that ask for the same resources share arrays, and a group's jobs share tasks."""
    kinds: dict[tuple[bool, int], dict[str, list[Job]]] = {}
    for job in jobs:
        kind = (job.gpu and bool(cluster.gres), job.threads)
        kinds.setdefault(kind, {}).setdefault(job.group, []).append(job)
    arrays: list[Array] = []
    for (gpu, _), groups in sorted(kinds.items()):
        ordered = [job for group in groups.values() for job in group]
        for tasks in _chunks(list(_chunks(ordered, cluster.runs_per_task)), limit):
            arrays.append(Array(name=f"{name}.{len(arrays)}", tasks=tasks, gpu=gpu))
    return arrays


def _chunks(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def submit(
    sweep: Sweep,
    jobs: Sequence[Job],
    cluster: SlurmCluster,
    *,
    code: Sequence[str],
    env: Mapping[str, str],
    then: Sequence[str] | None,
) -> str:
    """Submit the jobs that are neither finished nor queued, and say what was done."""
    if not cluster.dry_run:
        _check(cluster)
    sweep.workers, sweep.requeues = cluster.workers or 1, cluster.requeues
    snapshot = Snapshot([*code, "hpcjobs"], sweep.state_dir / "code")
    scripts = Scripts(sweep, cluster, snapshot.folder, env)
    sweep.make_room()
    with lock_at(sweep.state_dir / "submit.lock"):
        known = survey(stored_sweeps(sweep.state_dir)).jobs
        done = names_in(sweep.done_dir)
        unfinished = [job for job in jobs if job.id not in done]
        holders = {job.id: held for job in unfinished if (held := _holder(known.get(job.id)))}
        todo = [job for job in unfinished if job.id not in holders]
        sweep.arrays = pack(todo, cluster, slurm.array_limit(guess=cluster.dry_run), sweep.id)
        counts = (
            f"{len(jobs)} runs: {len(jobs) - len(unfinished)} already finished, "
            f"{len(holders)} already queued, {len(todo)}"
        )
        after = sorted(set(holders.values()))
        if cluster.dry_run:
            return f"Dry run. {counts} would be submitted.\n{_plan(scripts, then, after)}"
        if not (todo or then):
            return f"{counts} submitted."
        snapshot.write()
        return f"{counts} submitted as sweep {sweep.id}.\n{_send(scripts, then, after)}"


def _check(cluster: SlurmCluster) -> None:
    if cluster.needs_account and not cluster.account:
        raise ClusterError("This cluster bills a project: add cluster.account=YOUR_GRANT.")
    if not slurm.available():
        raise ClusterError(
            "There is no sbatch here. Launch from the cluster's login node, "
            "or add cluster.dry_run=true to see what would be submitted."
        )


def _holder(standing: Standing | None) -> str | None:
    """The Slurm job that will run this one. A COMPLETING task may be on its way out, and
    submitting twice does no harm."""
    if standing and standing.live and standing.entry and standing.entry.state != "COMPLETING":
        return standing.entry.slurm_id
    return None


def _describe(array: Array, cluster: SlurmCluster) -> str:
    needs = cluster.gres if array.gpu else "no GPU"
    return f"{sum(map(len, array.tasks))} runs in {len(array.tasks)} tasks, {needs}"


def _turn(cluster: SlurmCluster, earlier: list[str]) -> list[str]:
    """Slurm throttles each array alone, so the arrays of a throttled sweep take turns."""
    return earlier[-1:] if cluster.throttle else []


def _plan(scripts: Scripts, then: Sequence[str] | None, after: list[str]) -> str:
    lines: list[str] = []
    names: list[str] = []
    for array in scripts.sweep.arrays:
        lines.append(f"\nArray {array.name}: {_describe(array, scripts.cluster)}")
        for index, task in enumerate(array.tasks):
            lines += [f"  task {index}: {job.label}" for job in task]
        lines += ["", scripts.array(array, _turn(scripts.cluster, names)).text()]
        names.append(array.name)
    if then:
        lines += ["Afterwards:\n", scripts.last_step(then, [*after, *names]).text()]
    return "\n".join(lines)


def _send(scripts: Scripts, then: Sequence[str] | None, after: list[str]) -> str:
    sweep = scripts.sweep
    # Saved first: tasks are found by name, so they stay known even if this process dies.
    sweep.save()
    lines: list[str] = []
    ids: list[str] = []
    try:
        for array in sweep.arrays:
            sweep.freeze_jobs(array)
            ids.append(scripts.array(array, _turn(scripts.cluster, ids)).send())
            lines.append(f"  Slurm job {ids[-1]}: {_describe(array, scripts.cluster)}")
        if then:
            last = scripts.last_step(then, [*after, *ids]).send()
            lines.append(f"  Slurm job {last}: the last step, {sweep.task_log(sweep.last_step)}")
    except ClusterError as error:
        del sweep.arrays[len(ids) :]
        sweep.save()
        if not ids:
            raise
        rest = "These were accepted, and the same command submits the rest:"
        raise ClusterError("\n".join([str(error), rest, *lines])) from error
    return "\n".join(lines)


def follow(sweep: Sweep, jobs: Sequence[Job], message: str, progress: Progress) -> Outcome:
    """Wait for the jobs, whichever launch submitted them. Ctrl-C leaves them running."""
    pause = 0.2
    while True:
        # Its own sweep is taken from memory, so that damage to that record does not end the wait.
        others = [other for other in stored_sweeps(sweep.state_dir) if other.id != sweep.id]
        now = survey(sorted([*others, sweep], key=lambda one: one.created))
        standings = [now.jobs[job.id] for job in jobs if job.id in now.jobs]
        live = sum(standing.live for standing in standings)
        progress(len(jobs) - live, len(jobs))
        if not live and not now.live_tasks(sweep):
            break
        time.sleep(pause)
        pause = min(pause * 1.2, _LONGEST_POLL_SECONDS)
    if lost := {job.id for job in jobs} - now.jobs.keys() - names_in(sweep.done_dir):
        raise ClusterError(
            f"{len(lost)} runs were queued by a sweep whose record cannot be read. "
            "The same command submits them again."
        )
    if cancelled := sum(standing.state == "cancelled" for standing in standings):
        raise ClusterError(f"{cancelled} runs were cancelled. The same command submits them again.")
    failures = [*(standing.failure for standing in standings), now.last_step_failure(sweep)]
    return Outcome(finished=True, message=message, failures=list(filter(None, failures)))
