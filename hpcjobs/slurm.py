"""Asking Slurm. Nothing here needs accounting, so it works where `sacct` does not."""

import os
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass

from hpcjobs.cluster import ClusterError

TIME_WARNING = signal.SIGUSR2

_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
_DEFAULT_MAX_ARRAY_SIZE = 1001


@dataclass(frozen=True)
class QueuedTask:
    """A task as `squeue` shows it. Slurm forgets one some minutes after its end."""

    slurm_id: str  # of the whole array
    state: str
    reason: str

    @property
    def live(self) -> bool:
        return self.state not in _ENDED


def available() -> bool:
    return shutil.which("sbatch") is not None


def call(*command: str) -> str:
    # A user's SQUEUE_PARTITION and the like would hide jobs.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise ClusterError(f"{command[0]} failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def queue() -> dict[str, QueuedTask]:
    """The user's tasks by name: `NAME_INDEX` in an array, else `NAME`."""
    if not available():
        return {}
    shown = call("squeue", "--me", "--all", "--array", "--states=all", "-ho", "%j|%K|%F|%T|%r")
    entries = {}
    for name, index, *rest in re.findall(r"^(.*?)\|(\d+|N/A)\|(\d+)\|(\w+)\|(.*)$", shown, re.M):
        entries[name if index == "N/A" else f"{name}_{index}"] = QueuedTask(*rest)
    return entries


def array_limit(*, guess: bool) -> int:
    """The most tasks that one array may hold. `guess` allows Slurm's default if it is silent."""
    try:
        config = call("scontrol", "show", "config")
    except (ClusterError, FileNotFoundError):
        if not guess:
            raise
        config = ""
    limits = re.findall(r"(?:MaxArraySize\s*|max_array_tasks)=\s*(\d+)", config)
    limit = min(map(int, limits), default=_DEFAULT_MAX_ARRAY_SIZE)
    if not limit:
        raise ClusterError("This cluster has turned job arrays off (MaxArraySize=0).")
    return limit
