"""Builds W&B's offline files from stored runs, and uploads them with W&B's own `sync`."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from drugrx.errors import InputError
from drugrx.runs.names import named_experiments
from drugrx.runs.record import Header, RunHeader
from drugrx.runs.store import Run, say_skipped
from drugrx.runs.wandb.client import WandbRun, connect
from drugrx.runs.wandb.isolation import bare_folder
from drugrx.runs.wandb.markers import Markers, Sent
from drugrx.runs.wandb.mirror import WandbSettings, settings_of
from drugrx.runs.wandb.outgoing import describe, results_of

BATCH = 25
BATCH_SECONDS = 300
RETRIES = 4
"""W&B refuses the id of a deleted run, and its client would go on asking for many minutes."""
EXPORTED = "drugrx.json"


@dataclass(frozen=True)
class Mirrored:
    run: Run
    header: RunHeader
    """Under the name that was last pointed at it or, without one, that it was computed for."""
    settings: WandbSettings
    """Where it belongs."""
    disabled: bool
    superseded: bool

    @cached_property
    def described(self) -> dict[str, Any]:
        return describe(self.header, self.superseded)

    def marker(self, results: dict[str, Any]) -> Sent:
        return Sent().with_naming(self.described).with_results(self.run, results)


def mirrored(
    project: str | None, entity: str | None, *, with_superseded: bool = False
) -> list[Mirrored]:
    """Each run that a table shows, and perhaps those that no name points to."""
    experiments = named_experiments(with_unnamed=with_superseded)
    launched = settings_of({run.id for one in experiments for run in one.runs})
    found = {}
    for experiment in experiments:
        names = {field: getattr(experiment, field) for field in Header.__struct_fields__}
        for run in experiment.runs:
            own = launched[run.id]
            header = RunHeader(**names, id=run.id, seed=run.seed, fold=run.fold)
            header.config = header.config | {"seed": run.seed}
            target = WandbSettings(project=project or own.project, entity=entity or own.entity)
            disabled = own.mode == "disabled"
            found[run.id] = Mirrored(run, header, target, disabled, not experiment.named)
    return list(found.values())


def not_sent(runs: Sequence[Mirrored]) -> list[Mirrored]:
    markers = {settings: Markers(settings) for settings in {one.settings for one in runs}}
    return [one for one in runs if not markers[one.settings].has_whole(one.run.id)]


def _with_results(runs: Sequence[Mirrored]) -> Iterator[tuple[Mirrored, dict[str, Any]]]:
    for one in runs:
        try:
            results = results_of(one.run)
        except InputError as error:
            say_skipped([str(error)])
        else:
            yield one, results


def _write_offline(one: Mirrored, results: dict[str, Any], folder: Path) -> Path:
    """Give the folder that `wandb sync` takes."""
    built = WandbRun(replace(one.settings, mode="offline"), one.described, folder)
    built.finish(results)
    shutil.rmtree(built.folder / "logs")  # never uploaded, but full of local paths
    return built.folder


def export(pending: Sequence[Mirrored], superseded: Sequence[Mirrored], folder: Path) -> None:
    """Make the runs that wait in `folder` those of today. Each appears whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name.rpartition("-")[2]: path for path in folder.glob("offline-run-*/")}
    waiting = {run_id: path for run_id, path in present.items() if not _is_synced(path)}
    for run_id in waiting.keys() & {one.run.id for one in superseded}:
        shutil.rmtree(waiting[run_id])
    pending = [one for one in pending if one.run.id in waiting or one.run.id not in present]
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
        for one, results in _with_results(pending):
            marker = msgspec.json.encode([one.settings, one.marker(results)])
            if earlier := waiting.get(one.run.id):
                if (earlier / EXPORTED).is_file() and (earlier / EXPORTED).read_bytes() == marker:
                    continue
                shutil.rmtree(earlier)
            built = _write_offline(one, results, Path(scratch))
            (built / EXPORTED).write_bytes(marker)
            built.rename(folder / built.name)


def upload(pending: Sequence[Mirrored]) -> Iterator[int]:
    """Yield how many are up so far. Each is noted as it arrives, so a second call goes on."""
    taken, complaints = 0, []
    for start in range(0, len(pending), BATCH):
        connect()
        batch = list(_with_results(pending[start : start + BATCH]))
        if not batch:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folders = [_write_offline(one, results, Path(scratch)) for one, results in batch]
            output = _wandb_sync(folders)
            arrived = list(map(_is_synced, folders))
        for (one, results), is_up in zip(batch, arrived, strict=True):
            if is_up:
                Markers(one.settings).write(one.run.id, one.marker(results))
        taken += sum(arrived)
        if not all(arrived):
            complaints.append(output)
        yield taken
    if complaints:
        raise InputError(
            f"W&B took {taken} of {len(pending)} runs. "
            f"`drugrx sync` tries the others again.\n{complaints[0]}"
        )


def _is_synced(folder: Path) -> bool:
    return any(folder.glob("*.wandb.synced"))


def _wandb_sync(folders: list[Path]) -> str:
    """Give its complaints. It would retry for ever, so it is given a limit."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "wandb", "sync", *map(str, folders)],
            cwd=bare_folder(),
            env=os.environ | {"WANDB_X_GRAPHQL_RETRY_MAX": str(RETRIES)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=BATCH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"It did not answer within {BATCH_SECONDS} seconds."
    errors = [line for line in done.stderr.splitlines() if "ERROR" in line]
    return "\n".join(errors[:3]) or done.stderr
