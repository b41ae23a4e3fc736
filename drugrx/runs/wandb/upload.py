"""Builds W&B's offline files from stored runs, and uploads them with W&B's own `sync`."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from drugrx.errors import InputError
from drugrx.runs.store import Run, stored_runs
from drugrx.runs.wandb.client import WandbRun, connect
from drugrx.runs.wandb.mirror import WandbSettings, settings_of
from drugrx.runs.wandb.outgoing import describe, results_of

BATCH = 25
BATCH_SECONDS = 300

Pending = tuple[Run, WandbSettings]


def mirrored(project: str | None, entity: str | None, *, every: bool = False) -> list[Pending]:
    """Each stored run with where it belongs. `every` adds those launched with W&B disabled."""
    found = []
    for run in stored_runs():
        own = settings_of(run.id)
        if every or own.mode != "disabled":
            target = WandbSettings(project=project or own.project, entity=entity or own.entity)
            found.append((run, target))
    return found


def _write_offline(run: Run, settings: WandbSettings, folder: Path) -> Path:
    """Give the folder that `wandb sync` takes."""
    built = WandbRun(replace(settings, mode="offline"), describe(run.record), folder)
    built.finish(results_of(run.record))
    shutil.rmtree(built.folder / "logs")  # never uploaded, but full of local paths
    return built.folder


def export(pending: Sequence[Pending], folder: Path) -> None:
    """Write offline files for the runs that `folder` lacks. Each appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name.rpartition("-")[2] for path in folder.iterdir()}
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for run, settings in pending:
            if run.id not in present:
                built = _write_offline(run, settings, Path(scratch))
                built.rename(folder / built.name)


def upload(pending: Sequence[Pending]) -> Iterator[int]:
    """Yield how many are up so far. Each is noted as it arrives, so a second call goes on."""
    connect()
    for start in range(0, len(pending), BATCH):
        batch = pending[start : start + BATCH]
        with tempfile.TemporaryDirectory() as scratch:
            folders = [_write_offline(run, settings, Path(scratch)) for run, settings in batch]
            output = _wandb_sync(folders)
            arrived = [any(folder.glob("*.wandb.synced")) for folder in folders]
        for (run, settings), is_up in zip(batch, arrived, strict=True):
            if is_up:
                settings.note_sent(run.id)
        if not all(arrived):
            raise InputError(
                f"W&B took {start + sum(arrived)} of {len(pending)} runs. "
                f"`drugrx sync` goes on from there.\n{output}"
            )
        yield start + len(batch)


def _wandb_sync(folders: list[Path]) -> str:
    """Give its complaints. It would retry for ever, so it is given a limit."""
    command = [sys.executable, "-P", "-m", "wandb", "sync", *map(str, folders)]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=BATCH_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"It did not answer within {BATCH_SECONDS} seconds."
    errors = [line for line in done.stderr.splitlines() if "ERROR" in line]
    return "\n".join(errors[:3]) or done.stderr
