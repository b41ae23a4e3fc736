"""Runs the jobs of one task, on this machine or on a compute node alike."""

import importlib
import multiprocessing
import os
import pkgutil
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from hpcjobs.job import Failure, Job
from hpcjobs.ledger import Attempt, Sweep
from hpcjobs.worker import STOP, Reply, Work, serve

Ending = tuple[Job, Failure | None]

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0  # for a job that is stopped to clean up
_EXIT_SECONDS = 30.0  # for the exit handlers of a worker that has no more jobs
_JOBS_PER_GPU = 4  # each process holds a CUDA context of its own


def usable_cores() -> int:
    """The cores that this process may use, which a container's quota can make fewer."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, -(-quota // period))
    return cores


class _Worker:
    def __init__(self, sweep: Sweep, task: str, work: Work) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=serve, args=(far_end, sweep, task, work))
        self.process.start()
        far_end.close()
        self.group: str | None = None

    def give(self, job: Job, *, patient: bool) -> None:
        self.group = job.group
        with suppress(OSError):  # a dead worker is noticed by `reply`
            self.pipe.send((job, patient))

    def reply(self) -> Reply | None:
        alive = self.process.is_alive()
        if self.pipe.poll():
            with suppress(EOFError, OSError):
                return self.pipe.recv()
        elif alive:
            return None
        self.process.join()
        return Reply(cause=_cause_of_death(self.process.exitcode or 0))


def _join(workers: Iterable[_Worker], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.process.join(max(0, deadline - time.monotonic()))


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"Its process exited with status {code}."
    if -code == signal.SIGKILL:
        return (
            "Its process was killed (SIGKILL), most often for lack of memory: "
            "lower cluster.workers, or on Slurm raise cluster.memory."
        )
    return f"Its process died: {signal.strsignal(-code)}."


class Pool:
    """Workers are forked after the imports, and each takes a new job as soon as it is free."""

    def __init__(self, sweep: Sweep, task: str, jobs: Sequence[Job]) -> None:
        self.sweep, self.task = sweep, task
        self.cores = usable_cores()
        self.has_gpu = Path("/dev/nvidiactl").exists()
        self.waiting: dict[str, deque[Job]] = {}
        for job in jobs:
            self.waiting.setdefault(job.group, deque()).append(job)
        self.elsewhere: deque[Job] = deque()  # locked by another launch; waited for last
        self.idle: list[_Worker] = []
        self.leaving: list[_Worker] = []
        self.busy: dict[_Worker, Job] = {}

    def run(self, should_stop: Callable[[], bool]) -> Generator[Ending, None, None]:
        """Yield each job as it ends. Close the iterator to stop the workers."""
        for module in self.sweep.preload:
            importlib.import_module(module)
        work = pkgutil.resolve_name(self.sweep.worker)
        try:
            while (self.waiting or self.elsewhere or self.busy) and not should_stop():
                self._hand_out(work)
                wait([worker.pipe for worker in self.busy], _POLL_SECONDS)
                yield from self._collect()
            if not should_stop():
                while self.idle:
                    self._dismiss(self.idle.pop())
                _join(self.leaving, _EXIT_SECONDS)
        finally:
            self._stop_workers()

    def _hand_out(self, work: Work) -> None:
        self.idle = [worker for worker in self.idle if worker.process.is_alive()]
        while self.waiting or self.elsewhere:
            queue = self._queue_for(self.idle[-1].group if self.idle else None)
            if not self._has_room(queue[0]):
                return
            worker = self.idle.pop() if self.idle else _Worker(self.sweep, self.task, work)
            job = self.busy[worker] = queue.popleft()
            worker.give(job, patient=queue is self.elsewhere)
            if not queue:
                self.waiting.pop(job.group, None)

    def _queue_for(self, group: str | None) -> deque[Job]:
        if group in self.waiting:
            return self.waiting[group]
        return next(iter(self.waiting.values()), self.elsewhere)

    def _has_room(self, job: Job) -> bool:
        together = [*self.busy.values(), job]
        if self.sweep.workers is not None:
            return len(together) <= self.sweep.workers
        if self.has_gpu and sum(other.gpu for other in together) > _JOBS_PER_GPU:
            return False
        return not self.busy or sum(other.threads for other in together) <= self.cores

    def _collect(self) -> Iterator[Ending]:
        for worker, job in list(self.busy.items()):
            if (reply := worker.reply()) is None:
                continue
            del self.busy[worker]
            if reply.cause:
                # A failure can spoil its process for later jobs, as a CUDA error does.
                self._dismiss(worker)
            else:
                self.idle.append(worker)
            if reply.busy:
                self.elsewhere.append(job)
            elif reply.cause:
                attempt = Attempt(self.sweep.state_dir, job.id)
                attempt.write(self.task, reply.cause)
                yield job, Failure(job.label, reply.cause, attempt.log)
            else:
                with suppress(OSError):
                    sys.stderr.write(reply.output)
                yield job, None

    def _dismiss(self, worker: _Worker) -> None:
        with suppress(OSError), worker.pipe:
            worker.pipe.send(None)
        self.leaving = [other for other in [*self.leaving, worker] if other.process.is_alive()]

    def _stop_workers(self) -> None:
        processes = [worker.process for worker in [*self.idle, *self.busy, *self.leaving]]
        for worker in self.busy:
            if worker.process.is_alive() and worker.process.pid:
                os.kill(worker.process.pid, STOP)
        try:
            _join(self.busy, _GRACE_SECONDS)
        finally:
            for process in processes:
                process.kill()
            for process in processes:
                process.join()
