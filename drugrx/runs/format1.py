"""Reading what drugrx 0.1.0 stored. Its files are left as they are."""

import json
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from drugrx.paths import results_dir
from drugrx.runs.record import Header

H = TypeVar("H", bound=Header)

UNLABELLED_DEFAULTS = {
    "knowledge.interactions": None,
    "knowledge.skip_levels": ["minor", "unknown"],
    "knowledge.structures": None,
    "knowledge.chembl": True,
    "model.linear_path": True,
}
"""The settings that its names left out."""

SIGNATURES: dict[str, dict[str, str]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
"""Those of its measures, for each kind of run. See `drugrx.evaluation.signatures`."""


class Unsuited(Header, kw_only=True):
    reason: str


def unsuited_files() -> list[Path]:
    return sorted((results_dir() / "unsuited").glob("[!.]*.json"))


def renamed(header: H) -> H:
    """It did not note where data was read, so each cohort counts as a place of its own."""
    left_out = {
        key: value
        for key, default in UNLABELLED_DEFAULTS.items()
        if (value := header.setting(key)) not in (None, default)
        and (header.model == "multitask" or not key.startswith("model."))
    }
    return replace(header, changes=header.changes | left_out, place=header.data)
