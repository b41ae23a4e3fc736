"""What is kept on disk about sweeps.

STATE/sweeps/ID/      which job went to which task; sbatch scripts; the tasks' logs
STATE/attempts/JOB*   for a job that began and has not finished: its task, cause and log
STATE/code/HASH/      copies of the code, which queued tasks import
"""

import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from hpcjobs.atomic import write_atomically
from hpcjobs.cluster import ClusterError
from hpcjobs.job import Job


@dataclass(kw_only=True)
class Array:
    """Tasks that ask for the same resources. A local sweep is one array of one task."""

    name: str
    tasks: list[list[Job]]
    gpu: bool = False

    def task_name(self, index: int) -> str:
        return f"{self.name}_{index}"


@dataclass(kw_only=True)
class Sweep:
    id: str
    state_dir: Path
    done_dir: Path
    worker: str
    preload: list[str]
    local: bool
    workers: int | None
    requeues: int = 0
    created: float = field(default_factory=time.time)
    arrays: list[Array] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.state_dir / "sweeps" / self.id

    @property
    def cancel_mark(self) -> Path:
        return self.folder / "cancelled"

    @property
    def last_step(self) -> str:
        """The name of the Slurm job that follows the arrays."""
        return f"{self.id}.then"

    def task_log(self, task: str) -> Path:
        return self.folder / f"{task}.log"

    def tasks(self) -> Iterator[tuple[str, list[Job]]]:
        for array in self.arrays:
            for index, jobs in enumerate(array.tasks):
                yield array.task_name(index), jobs

    def presence(self) -> FileLock:
        """Held by the launcher of a local sweep for as long as it lives."""
        return FileLock(self.folder / "launcher.lock")

    def launcher_lives(self) -> bool:
        try:
            with self.presence().acquire(blocking=False):
                return False
        except Timeout:
            return True

    def save(self) -> None:
        """Payloads are left out: they are large, and only tasks need them."""
        record = vars(self) | {
            "done_dir": os.path.relpath(self.done_dir, self.state_dir),
            "arrays": [
                vars(array)
                | {"tasks": [[vars(job) | {"payload": {}} for job in task] for task in array.tasks]}
                for array in self.arrays
            ],
        }
        del record["state_dir"]
        write_atomically(self.folder / "sweep.json", json.dumps(record))

    @classmethod
    def load(cls, folder: Path) -> "Sweep":
        record = json.loads((folder / "sweep.json").read_text())
        state_dir = folder.parents[1]
        record["done_dir"] = Path(os.path.normpath(state_dir / record["done_dir"]))
        record["arrays"] = [
            Array(**array | {"tasks": [[Job(**job) for job in task] for task in array["tasks"]]})
            for array in record["arrays"]
        ]
        return cls(state_dir=state_dir, **record)

    def freeze_jobs(self, array: Array) -> None:
        lines = (json.dumps([vars(job) for job in task]) + "\n" for task in array.tasks)
        write_atomically(self.folder / f"{array.name}.jsonl", "".join(lines))

    def frozen_jobs(self, array: Array, index: int) -> list[Job]:
        line = (self.folder / f"{array.name}.jsonl").read_text().splitlines()[index]
        return [Job(**job) for job in json.loads(line)]


def new_sweep_id(name: str) -> str:
    """Safe as a folder name and as a Slurm job name."""
    return f"{_plain(name)}-{secrets.token_hex(3)}"


def _plain(name: str) -> str:
    return "-".join(re.findall(r"[A-Za-z0-9_]+", name))[:40] or "sweep"


def named(sweeps: list[Sweep], name: str) -> list[Sweep]:
    """The sweep with this id, or all that were launched under this name."""
    found = [one for one in sweeps if name == one.id or _plain(name) == one.id.rpartition("-")[0]]
    if not found:
        recent = ", ".join(one.id for one in sweeps[-5:]) or "none"
        raise ClusterError(f"No sweep is called '{name}'. The latest are: {recent}.")
    return found


def stored_sweeps(state_dir: Path) -> list[Sweep]:
    """Oldest first."""
    sweeps = [Sweep.load(file.parent) for file in state_dir.glob("sweeps/*/sweep.json")]
    return sorted(sweeps, key=lambda sweep: sweep.created)


def names_in(folder: Path) -> set[str]:
    """One listing is far quicker than a look-up per job, above all on a cluster's file system."""
    try:
        return set(os.listdir(folder))  # noqa: PTH208
    except FileNotFoundError:
        return set()


class Attempt:
    """The traces of the latest try at one job. They are removed when it succeeds."""

    def __init__(self, state_dir: Path, job_id: str) -> None:
        self.note = state_dir / "attempts" / job_id
        self.log = self.note.with_name(f"{job_id}.log")
        self.lock = self.note.with_name(f"{job_id}.lock")

    def write(self, task: str, cause: str = "") -> None:
        # On a full disk the note is lost, and the job is reported from its task's end instead.
        with suppress(OSError):
            self.note.write_text(f"{task}\n{cause}", encoding="utf-8", errors="replace")

    def read(self) -> tuple[str, str]:
        """Give the task that tried, and the cause if it failed."""
        try:
            task, _, cause = self.note.read_text(encoding="utf-8", errors="replace").partition("\n")
        except FileNotFoundError:
            return "", ""
        return task, cause

    def clear(self) -> None:
        # The lock can go too: whoever takes it next finds the job finished.
        for path in (self.note, self.log, self.lock):
            path.unlink(missing_ok=True)
