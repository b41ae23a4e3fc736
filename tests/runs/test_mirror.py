import json
import os
import socket
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drugrx.commands.sync import sync
from drugrx.errors import InputError
from drugrx.runs.store import stored_runs
from drugrx.runs.wandb import client, spool
from drugrx.runs.wandb.mirror import WandbSettings
from drugrx.runs.wandb.outgoing import describe
from tests.hpcjobs.launching import until
from tests.runs.fake_wandb import PATIENT, fake_wandb, header, offline_records, perform, record

HOST = "ward7-login-node"
WORKER = """\
import sys
from drugrx.runs.wandb.mirror import WandbSettings
from tests.runs.fake_wandb import PATIENT, perform, record
print(PATIENT)
for seed in range(2):
    perform(record(seed), WandbSettings(mode=sys.argv[1]))
assert "wandb" not in sys.modules
"""


@pytest.fixture
def service(monkeypatch, tmp_path):
    with fake_wandb(monkeypatch, tmp_path) as service:
        yield service


@pytest.fixture
def secrets(monkeypatch, tmp_path):
    """Planted where the client likes to look."""
    real_host = socket.gethostname()
    monkeypatch.setattr(socket, "gethostname", lambda: HOST)
    monkeypatch.setattr(sys, "argv", [str(tmp_path / "launch.py"), f"dataset.only={PATIENT}"])
    monkeypatch.setenv("SLURM_JOB_NODELIST", HOST)
    planted = ["48151623", "secret-ward", HOST, tmp_path.name, sys.prefix, os.getcwd()]  # noqa: PTH109
    return planted + [real_host] * (len(real_host) > 9)  # a short name could occur by chance


def work(mode):
    subprocess.run([sys.executable, "-c", WORKER, mode], check=True, timeout=60)


def values(items):
    return {"/".join(item.nested_key) or item.key: json.loads(item.value_json) for item in items}


def test_offline_files_hold_the_aggregates_and_nothing_planted(service, secrets, tmp_path):
    perform(record(), WandbSettings())
    sync(to=tmp_path / "out")
    sync(to=tmp_path / "out")
    assert not service.heard

    (file,) = tmp_path.glob("out/*/*.wandb")
    records = list(offline_records(file))
    run = next(one.run for one in records if one.HasField("run"))
    assert (run.run_id, run.project, list(run.tags)) == ("run0x001", "drugrx", ["simulated"])
    config = values(run.config.update)
    assert (config["model_lr"], config["model_act"], config["dataset_min_count"]) == (
        0.01,
        "relu",
        5,
    )
    summary = values(item for one in records for item in one.summary.update)
    assert (summary["auc_roc"], summary["tp"], summary["fit_seconds"]) == (0.875, 7, 1.5)
    rows = [values(one.history.item) for one in records if one.HasField("history")]
    assert [row["train_loss"] for row in rows[:3]] == [0.9, 0.5, 0.25]
    assert [(row["pr/precision"], row["roc/tpr"]) for row in rows[3:]] == [(1, 0), (0.5, 1)]

    def table(key):
        return json.loads((file.parent / "files" / summary[key]["path"]).read_text())["data"]

    assert table("confusion") == [["yes", 7, 1], ["no", 2, 9]]
    assert table("per_drug")[1] == ["d2", "insulin", 3, 0, 5, 1, None]

    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    everything = b"".join([*map(str.encode, map(str, records)), *(f.read_bytes() for f in files)])
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_sync_uploads_each_run_once_and_goes_on_after_a_refusal(service, secrets):
    work("offline")
    perform(record(2), WandbSettings(mode="disabled"))
    assert not service.heard
    service.refused = {"run1x001"}
    with pytest.raises(InputError, match="took 1 of 2 runs"):
        sync()
    service.refused = set()
    sync()
    requests = len(service.heard)
    sync()

    assert len(service.heard) == requests
    assert {run: len(rows) for run, rows in service.history.items()} == {
        "run0x001": 5,
        "run1x001": 5,
    }
    assert service.summary["run1x001"]["auc_roc"] == 0.875
    assert f"run1x001/{service.summary['run1x001']['per_drug']['path']}" in service.files
    assert [secret for secret in secrets if secret in "".join(service.heard)] == []

    sync(every=True)
    assert len(service.history["run2x001"]) == len(service.history["run0x001"])


def test_online_streams_and_leaves_nothing_for_sync(service, secrets, monkeypatch, capsys):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    work("online")
    until(lambda: WandbSettings().has("run1x001"))

    assert [row.get("val_loss") for row in service.history["run0x001"]] == [
        1,
        0.75,
        0.5,
        None,
        None,
    ]
    assert service.summary["run1x001"]["auc_roc"] == 0.875
    assert service.runs["run0x001"]["groupName"] == service.runs["run1x001"]["groupName"]
    assert [secret for secret in secrets if secret in "".join(service.heard)] == []
    sync()
    assert "0 runs to upload; 2 are in W&B already" in capsys.readouterr().out


def test_runs_do_not_wait_for_a_service_that_never_answers(service):
    service.answering.clear()
    work("online")
    assert len(stored_runs()) == 2
    until(lambda: service.heard)
    assert not service.runs and not WandbSettings().has("run0x001")

    service.answering.set()
    until(lambda: WandbSettings().has("run1x001"))


def test_sync_says_when_the_service_is_down(service, monkeypatch):
    perform(record(), WandbSettings())
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(InputError, match="Cannot use W&B"):
            sync()
    assert not WandbSettings().has("run0x001")


def test_a_run_is_stored_although_its_note_cannot_be(results):
    results.mkdir()
    (results / "wandb").touch()
    perform(record(), WandbSettings(mode="online"))
    assert len(stored_runs()) == 1


def test_seeds_share_a_group_and_settings_do_not():
    first, second, other = (describe(run) for run in (header(0), header(1), header(0, lr=0.1)))
    assert first["group"] == second["group"] != other["group"]
    assert first["name"] == "ours lr=0.01 weights=…, synthetic (simulated), seed 0, fold 0"


@given(st.text())
def test_what_goes_out_does_not_depend_on_where_the_data_is(folder):
    assert describe(header(folder=folder)) == describe(header())


def test_a_project_name_that_wandb_refuses_is_refused_at_launch():
    with pytest.raises(InputError, match="icu/drugs"):
        WandbSettings(project="icu/drugs")


def test_a_user_who_is_not_logged_in_is_told_once(service, monkeypatch, results, capsys):
    monkeypatch.delenv("WANDB_API_KEY")
    perform(record(0), WandbSettings(mode="online"))
    spool._spool_of(os.getpid()).helper.wait(60)
    perform(record(1), WandbSettings(mode="online"))
    spool._spool_of.cache_clear()

    assert len(stored_runs()) == 2
    assert capsys.readouterr().err.count("Streaming to W&B has stopped") == 1
    assert "wandb login" in (results / "wandb" / "stream.log").read_text()
