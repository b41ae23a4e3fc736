"""A damaged or stray file in the results folder is rebuilt, or named and skipped."""

import json
import math
import shutil

import pytest

from drugrx.runs.store import stored_runs
from tests.report.conftest import items
from tests.runs.desk import MODEL, command, rows

DAMAGES = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "foreign": lambda content: b'["not", "ours"]',
}


def scores():
    return sorted((row["run_id"], row["auc_roc"], row["ap_all"]) for row in rows())


@pytest.mark.parametrize("damage", DAMAGES)
def test_any_damaged_file_blocks_nothing_and_a_launch_restores_the_tables(desk, results, damage):
    desk.launch("holdout=pairs seed=0,1")
    before, spared = scores(), stored_runs()[1]
    whole = shutil.copytree(results, desk.folder / "whole")
    files = [file.relative_to(whole) for file in sorted(whole.rglob("*")) if file.is_file()]
    for file in (file for file in files if spared.id not in str(file) and file.suffix != ".lock"):
        (results / file).write_bytes(DAMAGES[damage]((whole / file).read_bytes()))
        assert spared.id in dict.fromkeys(row[0] for row in scores()), file
        assert items() and command("status").exit_code == 0
        desk.launch("holdout=pairs seed=0,1")
        assert scores() == before, file
        if file.parts[0] == "runs":
            assert (results / file).stat().st_size == pytest.approx(
                (whole / file).stat().st_size, abs=20
            )


def test_copies_and_strangers_in_the_store_are_named_and_not_counted(desk, results):
    desk.launch()
    before, (run,) = rows(), stored_runs()
    shutil.copytree(run.path, results / "runs" / "0 backup")
    shutil.copytree(run.path, results / "runs" / f"{run.id} copy")
    (results / "runs" / "notes").mkdir()
    (results / "runs" / "notes.txt").touch()
    (results / "launches" / "old").mkdir()
    assert rows() == before
    said = command("results").stderr
    assert all(
        name in said for name in ("0 backup", " copy", "notes/", "notes.txt", "launches/old")
    )
    assert command("equity", run.id[:6]).exit_code == 0


def test_runs_copied_without_their_launches_keep_their_names(desk, results):
    desk.launch("model.penalty=1,300")
    before = rows()
    for path in [*results.iterdir(), *results.glob("runs/*/*")]:
        if path.name not in ("runs", "run.json"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert rows() == before


def test_a_record_is_strict_json_whatever_the_losses_and_settings(desk):
    diverging = "session.history += [{'loss': np.nan}, {'loss': np.float32(1)}]\n        x = "
    model = MODEL.replace("x = ", diverging).replace(
        "    prior:", "    most: float = 1\n    prior:"
    )
    (desk.folder / "desk_model.py").write_text(model)
    desk.launch("+model.most=inf")
    (run,) = stored_runs()
    record = json.loads((run.path / "run.json").read_text(), parse_constant=pytest.fail)
    assert record["history"] == {"loss": [None, 1]}
    assert float(record["spec"]["model"]["most"]) == math.inf
