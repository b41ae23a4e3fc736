"""MIMIC as users keep it after converting or unpacking it."""

import shutil

import pandas as pd
import pytest

from tests.data.mimic.folders import make, read

EVERYONE = {"conditions": [], "size": None, "one_per_patient": False}


def as_parquet(file):
    times = [name for name in pd.read_csv(file, nrows=0) if name.endswith(("time", "date"))]
    table = pd.read_csv(file, dtype={"icd_code": "str"}, parse_dates=times)
    table.to_parquet(file.with_name(f"{file.name.split('.')[0]}.parquet"))
    file.unlink()


def as_parquet_parts(file):
    table, folder = pd.read_csv(file, dtype="str"), file.with_name(file.name.split(".")[0])
    folder.mkdir()
    table[:3].to_parquet(folder / "0.parquet")
    table[3:].to_parquet(folder / "1.parquet")
    file.unlink()


def in_its_own_folder(file):
    aside = file.rename(file.with_name("aside"))
    file.mkdir()
    aside.rename(file / file.name)


@pytest.mark.parametrize("change", [as_parquet, as_parquet_parts, in_its_own_folder])
def test_the_demo_gives_one_cohort_in_every_layout(tmp_path, real_data, change):
    original = real_data("mimic4-demo")
    shutil.copytree(original, tmp_path / "m", copy_function=shutil.copyfile)
    for file in list((tmp_path / "m").glob("*/*.csv*")):
        file.parent.chmod(0o755)
        change(file)
    cohorts = [read("mimic4", folder, **EVERYONE) for folder in (original, tmp_path / "m")]
    assert cohorts[0].fingerprint == cohorts[1].fingerprint


@pytest.mark.parametrize("change", [as_parquet, as_parquet_parts, in_its_own_folder])
def test_an_admission_of_an_unlisted_patient_is_dropped_and_counted(tmp_path, change):
    admissions = [{}, {"hadm_id": 11}, {"hadm_id": 12, "subject_id": 9}]
    for file in list(make(tmp_path, 4, admissions=admissions).glob("*/*.csv")):
        change(file)
    cohort = read("mimic4", tmp_path, **EVERYONE)
    assert set(cohort.cases["patient"]) == {"1"}
    assert [s.rows for s in cohort.about.flow if "patient not listed" in s.text] == [1]
