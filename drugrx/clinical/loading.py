"""Restoring a run that may have come from anywhere. Its files are data, and choose no code."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from drugrx.clinical.calibration import Calibration
from drugrx.errors import InputError
from drugrx.evaluation.schema import Schema
from drugrx.models.base import Model
from drugrx.paths import conf_dirs
from drugrx.runs import store
from drugrx.runs.spec import model_class, new_model

CAVEAT = "This is a research tool. It describes past practice, and is not medical advice."
RETRAIN = "python -m drugrx.launch -m sweep=deploy dataset=..."


@dataclass(frozen=True)
class Trained:
    run: store.Run
    schema: Schema
    calibration: Calibration
    without_events: Calibration
    model: Model

    @classmethod
    def of(cls, run: store.Run) -> "Trained":
        try:
            settings = run.record["spec"]["model"]
            _require_installed_model(settings["_target_"], run.path)
            schema, model = Schema.load(run.path / store.SCHEMA), new_model(settings)
            model.load(run.path / store.MODEL, schema)
            usual, bare = (Calibration.load(run.path, kept) for kept in (True, not schema.events))
            return cls(run, schema, usual, bare, model)
        except InputError:
            raise
        except Exception as error:  # each library that reads a model has errors of its own
            raise InputError(
                f"The run {run.path} is damaged, or is from another version of drugrx "
                f"({type(error).__name__}: {str(error)[:200]}). Copy its whole folder again, "
                "or train it again."
            ) from error


def opening_notices(run: store.Run) -> list[str]:
    return [CAVEAT, *["The run was trained on simulated data."] * run.record["simulated"]]


def _require_installed_model(target: str, path: Path) -> None:
    if not (target.startswith("drugrx.models.") or target in _users_models()):
        raise InputError(
            f"{path / store.RECORD} names the model {target!r}, which is not drugrx's own and is "
            "in no model/*.yaml under DRUGRX_CONF, so it is not imported. If it is your own "
            "model, set DRUGRX_CONF as you did for training."
        )
    found = model_class(target)
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"{path / store.RECORD} names {target!r}, which is not a model.")


def _users_models() -> list[str]:
    files = [file for folder in conf_dirs() for file in folder.glob("model/**/*.yaml")]
    return [(yaml.safe_load(file.read_bytes()) or {}).get("_target_", "") for file in files]
