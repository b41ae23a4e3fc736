"""Mirrors runs to Weights & Biases. The run store stays the only source of truth.

Importing and starting the W&B client takes longer than a small run, so a run never does. It
leaves a note of where it should go, and `drugrx sync` builds the W&B run from the store. Online,
a helper process streams it too.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from drugrx.errors import InputError
from drugrx.paths import results_dir
from drugrx.runs.record import RunHeader
from drugrx.runs.store import Run
from drugrx.runs.wandb import spool
from drugrx.runs.wandb.outgoing import describe, results_of


@dataclass(frozen=True, kw_only=True)
class WandbSettings:
    mode: Literal["offline", "online", "disabled"] = "offline"
    project: str = "drugrx"
    entity: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^/\\#?%:,]{1,128}", self.project):
            raise InputError(
                f"W&B does not allow the project name '{self.project}': "
                "it must have 1 to 128 characters, and none of / \\ # ? % : ,"
            )

    def kept(self, name: str) -> Path:
        """Where something is remembered about this project."""
        project = quote(f"{self.entity or ''}/{self.project}", safe="")
        return results_dir() / "wandb" / project / name

    def has(self, run_id: str) -> bool:
        return self.kept(f"sent/{run_id}").exists()

    def note_sent(self, run_id: str) -> None:
        self.kept("sent").mkdir(parents=True, exist_ok=True)
        self.kept(f"sent/{run_id}").touch()


def _note(run_id: str) -> Path:
    return results_dir() / "wandb" / "settings" / run_id


def settings_of(run_id: str) -> WandbSettings:
    """What a run was launched with. One without a readable note counts as disabled."""
    try:
        return WandbSettings(**json.loads(_note(run_id).read_text()))
    except (FileNotFoundError, json.JSONDecodeError):
        return WandbSettings(mode="disabled")


@dataclass(frozen=True)
class Sink:
    streams: bool

    def epoch(self, row: dict[str, float]) -> None:
        if self.streams:
            spool.send("epoch", {key: float(value) for key, value in row.items()})

    def finish(self, run: Run) -> None:
        if self.streams:
            spool.send("finish", results_of(run))


@contextmanager
def mirror(settings: WandbSettings, header: RunHeader) -> Iterator[Sink]:
    # Noted first, so that a kill just after the run is stored cannot keep it from W&B.
    with suppress(OSError):
        _note(header.id).parent.mkdir(parents=True, exist_ok=True)
        _note(header.id).write_text(json.dumps(vars(settings)))
    sink = Sink(streams=settings.mode == "online")
    if sink.streams:
        spool.send("start", {"settings": vars(settings), "run": describe(header)})
    try:
        yield sink
    finally:
        if sink.streams:
            spool.send("end", {})
