"""A unit of work, and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Progress = Callable[[int, int], None]  # jobs ended, and jobs in all


@dataclass(frozen=True)
class Job:
    id: str
    label: str
    payload: dict[str, Any]  # JSON, handed to the worker function
    gpu: bool = False  # whether it can use one
    threads: int = 1
    group: str = ""  # jobs of one group share loaded data, so they are kept together


@dataclass(frozen=True)
class Failure:
    label: str
    cause: str
    log: Path


@dataclass(frozen=True)
class Outcome:
    finished: bool  # false while jobs are queued, and after a dry run
    message: str
    failures: list[Failure] = field(default_factory=list)
