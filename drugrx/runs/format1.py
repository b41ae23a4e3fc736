"""Reading what drugrx 0.1.0 stored. Its files are left as they are."""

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

SIGNATURES = {
    "auc_roc": "0cef6b3f",
    "auc_pr": "5ce709f8",
    "f1_macro": "f19b6e61",
    "f1_weighted": "0fd683c5",
    "accuracy": "4659ffb4",
    "precision": "d4fcb400",
    "recall": "5ed2ea76",
    "f1": "c2e1e1e7",
    "tp": "a0dfd48d",
    "fp": "aa1872d2",
    "tn": "a7224508",
    "fn": "60e05762",
    "ap_all": "207e5715",
    "recall_at_5": "b9d0a5dc",
    "auc_per_drug": "fda6f2a6",
    "threshold": "88a5f8ab",
    "curves": "f76de44a",
    "reliability": "db048017",
    "per_drug": "08eda302",
    "jaccard": "f4abc23d",
    "f1_cases": "648055be",
    "exact_match": "a9dea7c3",
    "calibration_error": "3d3ceb3c",
    "interaction_rate": "490c5dda",
    "judged_cases": "0708f59e",
    "no_choice_rate": "9da39a38",
    "ineffective_rate": "8dc35b13",
    "second_line_rate": "8dc35b13",
    "first_choice_ineffective_rate": "cab3c291",
    "matched_cases": "f00a3784",
    "matched_ineffective_rate": "ac9f8913",
    "matched_second_line_rate": "ac9f8913",
    "doctors_ineffective_rate": "66799d01",
    "doctors_second_line_rate": "4bb1e445",
}
"""Those of its measures. See `drugrx.evaluation.signatures`."""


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
