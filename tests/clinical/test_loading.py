import json
import shutil
import sys

import pytest

from drugrx.clinical import Advisor
from drugrx.errors import InputError
from drugrx.runs.protected import is_protected
from tests.clinical.hospital import simulate, train, train_on

OWN_MODEL = """
from pathlib import Path
from drugrx.models.popularity import Popularity

Path(__file__).with_suffix(".imported").touch()

class Mine(Popularity):
    pass
"""


def naming(run, target, folder):
    shutil.copytree(run, folder)
    record = json.loads((folder / "run.json").read_text())
    record["spec"]["model"]["_target_"] = target
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def test_a_class_is_imported_only_if_the_users_config_names_it(tmp_path, monkeypatch):
    run = naming(train("model=popularity", "dataset.cases=200"), "own_model.Mine", tmp_path / "run")
    (run / "own_model.py").write_text(OWN_MODEL)
    monkeypatch.syspath_prepend(run)
    with pytest.raises(InputError, match="DRUGRX_CONF"):
        Advisor(run)
    assert not (run / "own_model.imported").exists()

    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "mine.yaml").write_text("_target_: own_model.Mine\n")
    monkeypatch.setenv("DRUGRX_CONF", str(tmp_path))
    advisor = Advisor(run)
    assert sys.modules.pop("own_model") and len(advisor.predict(advisor.case({})).table) == 10


@pytest.mark.parametrize("target", ["pathlib.Path", "drugrx.models.base.Path"])
def test_what_is_no_model_is_never_called(moved_run, tmp_path, target):
    with pytest.raises(InputError, match=f"names.*{target}"):
        Advisor(naming(moved_run, target, tmp_path / "run"))


@pytest.mark.parametrize("name", ["schema.json", "calibration.json", "model/weights.safetensors"])
def test_a_damaged_run_gets_a_message(moved_run, tmp_path, name):
    shutil.copytree(moved_run, tmp_path / "run")
    (tmp_path / "run" / name).write_bytes((moved_run / name).read_bytes()[:50])
    with pytest.raises(InputError, match="is damaged"):
        Advisor(tmp_path / "run")


def test_a_run_that_uses_insurance_needs_the_research_flag(drugrx, tmp_path):
    run = train_on(tmp_path, simulate(400, 0), "model=logistic", "holdout=patients")
    files = tmp_path / "cases.csv", tmp_path / "administrations.csv"
    for command in ("predict", "review"):
        code, out, _ = drugrx(command, run, *files)
        assert "insurance" in code and "sweep=deploy" in code and not out
        code, out, err = drugrx(command, run, *files, "--allow-protected")
        assert code == 0 and out and "depends on insurance" in err
        assert "only their number is used" in err and "sweep=deploy" in err


def test_a_model_that_ignores_insurance_is_accepted_and_never_shown_it(tmp_path):
    advisor = Advisor(train_on(tmp_path, simulate(400, 0), "model=popularity"))
    column = list(advisor.schema.categories).index("insurance")
    for cases in (advisor.read(tmp_path / "cases.csv"), advisor.case({"insurance": "private"})):
        assert (cases.records.categories[:, column] == -1).all()


def test_protected_columns_are_known_by_their_usual_headers():
    protected = "Marital Status|patientRace|RACE_ETH|payer_code|payor|Religion|is_hispanic|insurer"
    others = "age|gender|insulin|white_cell_count|trace_protein|racepinephrine|diagnosis"
    assert all(map(is_protected, protected.split("|")))
    assert not any(map(is_protected, others.split("|")))
