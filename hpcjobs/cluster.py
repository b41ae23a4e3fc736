"""Where jobs run, and what they ask for."""

import math
import re
from dataclasses import dataclass, field


class ClusterError(RuntimeError):
    """A failure that a user can mend. Print the message alone, without a traceback."""


@dataclass(kw_only=True)
class Cluster:
    """This machine."""

    workers: int | None = None
    wait: bool = False
    dry_run: bool = False
    runs_per_task: int = 20

    def __post_init__(self) -> None:
        self._require_at_least(1, "workers", "runs_per_task")

    def _require_at_least(self, low: int, *keys: str) -> None:
        for key in keys:
            value = getattr(self, key)
            if value is not None and value < low:
                raise ClusterError(f"cluster.{key} is {value}, but must be at least {low}.")


@dataclass(kw_only=True)
class SlurmCluster(Cluster):
    partition: str | None = None
    account: str | int | None = None
    qos: str | None = None
    cpu_partition: str | None = None
    cpu_account: str | int | None = None
    cpu_qos: str | None = None
    needs_account: bool = False
    gres: str | None = "gpu:a100:1"
    time: int | str = 120
    memory: str | int | None = "16G"
    cpus: int | None = None
    throttle: int | None = None
    requeues: int = 10
    setup: list[str] = field(default_factory=list)
    sbatch: dict[str, str | int | bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_at_least(1, "cpus", "throttle")
        self._require_at_least(0, "requeues")
        minutes(self.time)


_SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")
_LONGEST_BARE_NUMBER = 599


def minutes(time: int | str) -> int:
    """Read a time limit in any of sbatch's forms, rounded up as Slurm does."""
    if isinstance(time, int) and time > _LONGEST_BARE_NUMBER:
        raise ClusterError(
            f"cluster.time={time} is ambiguous, since YAML turns an unquoted 2:00:00 into 7200. "
            'Write it as "HH:MM:SS" or "DAYS-HH:MM:SS", in quotes.'
        )
    seconds = 0
    if match := _SLURM_TIME.fullmatch(str(time).strip()):
        parts = [int(part) for part in match[2].split(":")]
        units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
        seconds = int(match[1] or 0) * 86400 + sum(map(int.__mul__, parts, units))
    if not seconds:
        raise ClusterError(
            f"cluster.time={time} is no time limit. Give minutes, HH:MM:SS or DAYS-HH:MM:SS."
        )
    return math.ceil(seconds / 60)
