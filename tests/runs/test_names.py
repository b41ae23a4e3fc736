"""Every table shows what was last launched under each name."""

import random
import shutil
from contextlib import suppress

import pytest

from drugrx.errors import InputError
from drugrx.report.blocks import Table
from drugrx.report.selection import Catalogue
from tests.report.conftest import by_row, items
from tests.runs.desk import BAD, GOOD, command, rows


def aucs():
    return {(row["model"], row["variant"]): float(row["auc_roc"]) for row in rows()}


def leaderboard():
    (table,) = (item for name, item in items().items() if name.startswith("leaderboard_tables"))
    return {label: row["AUC-ROC"].value for label, row in by_row(table).items()}


@pytest.mark.parametrize("change", [{"squash": BAD}, {"data": 1}])
def test_undoing_an_edit_restores_every_table_without_training(desk, change):
    desk.launch("model=mine,popularity")
    before = rows(), leaderboard(), rows("compare", "mine", "popularity")
    desk.arrange(**change)
    desk.launch("model=mine,popularity")
    assert desk.fits == 2 and len(rows()) == 2 and leaderboard()["mine"] != before[1]["mine"]
    desk.arrange()
    printed = desk.launch("model=mine,popularity")
    assert desk.fits == 2 and f"{before[1]['mine']:.3f}" in printed
    assert (rows(), leaderboard(), rows("compare", "mine", "popularity")) == before
    assert "False" in {row["named"] for row in rows("results", "--all")}


def test_a_swept_value_that_becomes_the_default_fills_the_models_row(desk):
    desk.launch("model.penalty=1,300")
    swept = aucs()
    desk.arrange(penalty=300)
    desk.launch()
    assert desk.fits == 2 and swept["mine", ""] != swept["mine", "model.penalty=300"]
    assert aucs()["mine", ""] == leaderboard()["mine"] == swept["mine", "model.penalty=300"]


def test_an_experiment_file_that_chooses_the_model_names_it(desk):
    (desk.folder / "conf/experiment").mkdir()
    (desk.folder / "conf/experiment/x.yaml").write_text(
        "# @package _global_\ndefaults:\n  - override /model: popularity\nsubset: {cases: 120}\n"
    )
    desk.launch("+experiment=x")
    assert list(aucs()) == [("popularity", "subset.cases=120")]


def test_a_file_that_a_setting_names_counts_by_its_content(desk):
    found = []
    for content in ("1", "500", "1"):
        (desk.folder / "prior.txt").write_text(content)
        desk.launch("model.prior=prior.txt")
        found.append(aucs()["mine", "model.prior=prior.txt"])
    assert desk.fits == 2 and found[0] == found[2] != found[1]


def test_no_two_runs_of_a_launch_share_a_name(desk):
    shutil.copytree(desk.folder / "tables", desk.folder / "other")
    desk.arrange(data=1, penalty=7)
    desk.launch("dataset.path=tables,other threads=1,2")
    desk.launch("~model.penalty")
    assert desk.fits == len({row["run_id"] for row in rows()}) == 5


def test_two_names_for_one_run_both_get_their_row(desk):
    desk.launch("model=popularity model.weighted=true")
    assert "1 already finished" in desk.launch("model=popularity_weighted")
    assert list(aucs()) == [("popularity", "model.weighted=true"), ("popularity_weighted", "")]


def test_moved_data_keeps_its_names_and_seeds_add_up(desk):
    desk.launch("seed=0,1")
    (desk.folder / "tables").rename(desk.folder / "moved")
    desk.launch("seed=1,2 dataset.path=moved")
    assert [row["seed"] for row in rows()] == ["0", "1", "2"]


def test_a_seed_counts_only_with_all_its_folds(desk):
    assert desk.launch("split=5fold seed=0,1", interrupt_after=7) is None
    assert [row["seed"] for row in rows()] == ["0"] * 5
    assert "5 of 10" in command("results").stdout
    (data,) = Catalogue.open().cohorts
    assert "5 of its 10" in data.pick("mine", split="5fold", holdout="patients").label("x").note


def test_a_dry_run_changes_no_name(desk):
    desk.launch()
    before = rows()
    desk.arrange(squash=BAD)
    desk.launch("cluster.dry_run=true")
    assert rows() == before


def test_a_users_file_that_hydra_would_ignore_is_refused(desk):
    shutil.copy(desk.folder / "conf/model/mine.yaml", desk.folder / "conf/model/ease.yaml")
    with pytest.raises(InputError, match=r"ease.yaml has the name of one of drugrx's own"):
        desk.launch("model=ease")


def every_table():
    """But for times and paths."""
    listed = [{k: v for k, v in row.items() if k not in ("fit_seconds", "path")} for row in rows()]
    found = {"results": sorted(listed, key=repr)}
    with suppress(InputError):
        found["compare"] = rows("compare", "mine", "mine model.penalty=300")
    for name, table in items().items():
        if isinstance(table, Table):
            found[name] = [
                (label, column, cell)
                if isinstance(cell, str)
                else (label, column, cell.text, cell.gap, [run.id for run in cell.runs])
                for label, row in by_row(table).items()
                for column, cell in row.items()
                if column != "Fit (s)"
            ]
    return found


@pytest.mark.parametrize("history", range(4))
def test_any_history_gives_the_tables_of_each_names_last_launch(desk, history, monkeypatch):
    rng, world = random.Random(history), {"squash": GOOD, "penalty": 1, "data": 0}
    others = {"squash": [GOOD, BAD], "penalty": [1, 300], "data": [0, 1]}
    last, finished = {}, set()
    for step in range(12):
        if rng.random() < 0.7:
            edited = rng.choice(list(others))
            world = world | {edited: next(v for v in others[edited] if v != world[edited])}
        desk.arrange(**world)
        penalty, split = rng.choice([world["penalty"], 300]), rng.choice(["60-20-20", "5fold"])
        stops = split == "5fold" and rng.random() < 0.4
        seeds = rng.sample(range(2), 1 if stops else rng.randint(1, 2))
        typed = f"model.penalty={penalty} split={split} seed="
        ended = desk.launch(typed + ",".join(map(str, seeds)), 2 if stops else None)
        for seed in seeds:
            work = (world["squash"], world["data"], penalty, split, seed)
            finished |= {work} if ended else set()
            name = (None if penalty == world["penalty"] else penalty, split, seed)
            last[name] = step, world, f"{typed}{seed}", work
    lived = every_table()

    monkeypatch.setenv("DRUGRX_RESULTS", str(desk.folder / "fresh"))
    for _, world, typed, work in sorted(last.values(), key=lambda launch: launch[0]):
        desk.arrange(**world)
        desk.launch(typed, None if work in finished else 0)
    assert lived["results"] and every_table() == lived
