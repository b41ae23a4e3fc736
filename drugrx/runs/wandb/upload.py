"""Builds W&B's offline files from stored runs, and uploads them with W&B's own `sync`."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from drugrx.errors import InputError
from drugrx.runs.names import named_experiments
from drugrx.runs.record import Header, RunHeader
from drugrx.runs.store import Run
from drugrx.runs.wandb.client import WandbRun, connect
from drugrx.runs.wandb.mirror import WandbSettings, settings_of
from drugrx.runs.wandb.outgoing import describe, results_of

BATCH = 25
BATCH_SECONDS = 300


@dataclass(frozen=True)
class Mirrored:
    run: Run
    header: RunHeader
    """Under the name that was last pointed at it."""
    settings: WandbSettings


def mirrored(project: str | None, entity: str | None, *, every: bool = False) -> list[Mirrored]:
    """Each run that a table shows. `every` adds those launched with W&B disabled."""
    found = {}
    for experiment in named_experiments():
        names = {field: getattr(experiment, field) for field in Header.__struct_fields__}
        for run in experiment.runs:
            own = settings_of(run.id)
            if every or own.mode != "disabled":
                header = RunHeader(**names, id=run.id, seed=run.seed, fold=run.fold)
                header.config = header.config | {"seed": run.seed}
                target = WandbSettings(project=project or own.project, entity=entity or own.entity)
                found[run.id] = Mirrored(run, header, target)
    return list(found.values())


def _write_offline(one: Mirrored, folder: Path) -> Path:
    """Give the folder that `wandb sync` takes."""
    built = WandbRun(replace(one.settings, mode="offline"), describe(one.header), folder)
    built.finish(results_of(one.run))
    shutil.rmtree(built.folder / "logs")  # never uploaded, but full of local paths
    return built.folder


def export(pending: Sequence[Mirrored], folder: Path) -> None:
    """Write offline files for the runs that `folder` lacks. Each appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name.rpartition("-")[2] for path in folder.iterdir()}
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for one in pending:
            if one.run.id not in present:
                built = _write_offline(one, Path(scratch))
                built.rename(folder / built.name)


def upload(pending: Sequence[Mirrored]) -> Iterator[int]:
    """Yield how many are up so far. Each is noted as it arrives, so a second call goes on."""
    connect()
    for start in range(0, len(pending), BATCH):
        batch = pending[start : start + BATCH]
        with tempfile.TemporaryDirectory() as scratch:
            folders = [_write_offline(one, Path(scratch)) for one in batch]
            output = _wandb_sync(folders)
            arrived = [any(folder.glob("*.wandb.synced")) for folder in folders]
        for one, is_up in zip(batch, arrived, strict=True):
            if is_up:
                one.settings.note_sent(one.run.id)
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
