"""The run store: one folder per finished run, which appears whole or not at all."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drugrx.errors import InputError
from drugrx.paths import results_dir
from hpcjobs.atomic import write_atomically

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RECORD, PREDICTIONS, SCHEMA, MODEL = "run.json", "predictions.parquet", "schema.json", "model"


@dataclass(frozen=True)
class Run:
    path: Path
    record: dict[str, Any]
    """The content of `run.json`."""

    @classmethod
    def open(cls, path: Path) -> Run:
        try:
            record = json.loads((path / RECORD).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(
                f"{path / RECORD} is missing or damaged ({error}). "
                f"Remove {path} and launch that run again."
            ) from error
        if record["format"] > FORMAT:
            raise InputError(f"{path} was stored by a newer drugrx. Upgrade to read it.")
        return cls(path, record)

    @property
    def id(self) -> str:
        return self.record["id"]

    def predictions(self) -> pd.DataFrame:
        import pandas as pd

        return pd.read_parquet(self.path / PREDICTIONS)


def runs_dir() -> Path:
    return results_dir() / "runs"


def stored_runs() -> list[Run]:
    """Every finished run, oldest first."""
    runs = [Run.open(path) for path in runs_dir().glob("[!.]*/")]
    return sorted(runs, key=lambda run: (run.record["finished"], run.id))


def find_run(name: str) -> Run:
    """The run in the folder `name`, or the stored one whose id starts with it."""
    if (Path(name) / RECORD).exists():
        return Run.open(Path(name))
    matches = [path for path in runs_dir().glob("[!.]*/") if path.name.startswith(name)]
    if len(matches) != 1:
        raise InputError(
            f"'{name}' is not a run's folder, and {len(matches)} ids in {runs_dir()} start with "
            "it. `drugrx results --csv` lists the runs."
        )
    return Run.open(matches[0])


def keep_unsuited(header: dict[str, Any]) -> None:
    """Record why a setting cannot work, so that the report can say so."""
    write_atomically(
        results_dir() / "unsuited" / f"{header['experiment']}.json", json.dumps(header)
    )


def unsuited() -> list[dict[str, Any]]:
    """The names and the `reason` of each setting that was left out, oldest first."""
    files = sorted((results_dir() / "unsuited").glob("[!.]*.json"), key=lambda f: f.stat().st_mtime)
    return [json.loads(file.read_bytes()) for file in files]
