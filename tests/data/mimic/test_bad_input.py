import gzip

import pytest

from drugrx.data.cache import prepare_cohort
from drugrx.errors import InputError
from tests.data.mimic.folders import make, read, recipe, source, stay


@pytest.fixture
def refusal(results):
    def message(name, folder, **settings):
        with pytest.raises(InputError) as caught:
            prepare_cohort(source(name, folder, **settings))
        assert [file for file in results.rglob("*.*") if file.suffix != ".lock"] == []
        assert [file for file in results.glob("cache/*") if file.suffix != ".lock"] == []
        return str(caught.value)

    return message


@pytest.fixture
def folder(tmp_path):
    return make(tmp_path / "mimic", 4, prescriptions=[{"pharmacy_id": n} for n in range(300)])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:-4], "truncated"),
        (lambda data: data[:-8] + bytes(8), "damaged"),
        (lambda data: data[:20] + bytes(200) + data[220:], "damaged"),
        (lambda data: b"<html>403 Forbidden</html>", "damaged"),
        (lambda data: b"", "does not start with"),
    ],
)
def test_a_bad_gzip_is_named(folder, refusal, spoil, cause):
    file = folder / "hosp" / "prescriptions.csv.gz"
    file.write_bytes(spoil(gzip.compress(file.with_suffix("").read_bytes())))
    message = refusal("mimic4", folder)
    assert str(file) in message
    assert cause in message


@pytest.mark.parametrize(
    ("table", "spoil", "cause"),
    [
        ("prescriptions", lambda t: t[:-15], "row 301 has"),
        ("prescriptions", lambda t: t.replace(",drug,", ",name,"), "no column 'drug'"),
        ("prescriptions", lambda t: t.replace(",gsn,", ",drug,"), "'drug' twice"),
        ("prescriptions", lambda t: t.replace("Heparin", '"Heparin', 1), "quote that is never"),
        ("prescriptions", lambda t: t.replace("1,10,", "1,10.0,"), "'hadm_id' holds '10.0'"),
        ("prescriptions", lambda t: t.split("\n")[0], "no rows"),
        ("admissions", lambda t: t.replace("\n", "\r"), "end its lines"),
        ("admissions", lambda t: t.replace(",", ";"), "comma-separated"),
        ("admissions", lambda t: "Admissions,,\n" + t, "comma-separated column names"),
        ("admissions", lambda t: t.replace("2150-07-01", "1/7/2150"), "row 2, column 'admittime'"),
        ("admissions", lambda t: t + t.split("\n")[1], "hadm_id 10 twice"),
        (
            "admissions",
            lambda t: t.replace("1,10,", "2,10,"),
            "patient who is not in",
        ),
        ("diagnoses_icd", lambda t: t.replace("0389", "42"), "leading zeros"),
    ],
)
def test_a_bad_table_is_named(folder, refusal, table, spoil, cause):
    file = folder / "hosp" / f"{table}.csv"
    file.write_text(spoil(file.read_text()))
    message = refusal("mimic4", folder)
    assert str(file) in message
    assert cause in message


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(folder, refusal, encoding):
    file = folder / "hosp" / "prescriptions.csv"
    file.write_text(file.read_text().replace("Heparin", "Héparine"), encoding=encoding)
    assert "not UTF-8" in refusal("mimic4", folder)


def test_a_table_saved_again_on_windows_gives_the_same_cohort(folder):
    clean = read("mimic4", folder).fingerprint
    for file in folder.rglob("*.csv"):
        header, *rows = file.read_text().splitlines()
        lines = [header.upper().replace(",", " ,"), *rows, "," * header.count(","), ""]
        file.write_text("\r\n".join(lines) + "\r\n", encoding="utf-8-sig")
    assert read("mimic4", folder).fingerprint == clean


def test_a_missing_table_is_named(folder, refusal):
    (folder / "hosp" / "prescriptions.csv").unlink()
    assert f"{folder} lacks the MIMIC-IV table prescriptions.csv.gz" in refusal("mimic4", folder)


@pytest.mark.parametrize(("given", "real"), [(3, 4), (4, 3)])
def test_the_other_release_is_recognised(tmp_path, refusal, given, real):
    message = refusal(f"mimic{given}", make(tmp_path / "mimic", real))
    assert "patients.csv is from MIMIC-I" in message
    assert f"dataset=mimic{real}" in message


def test_two_releases_in_one_download_are_not_guessed_between(tmp_path, refusal):
    for name in ("2.2", "3.1"):
        make(tmp_path / "mimiciv" / name, 4)
    assert "several releases" in refusal("mimic4", tmp_path / "mimiciv")


def test_absent_credentialed_data_says_how_to_get_it():
    with pytest.raises(InputError, match=r"credentialed.*physionet.org/content/mimiciv"):
        recipe("mimic4").files()


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("mimic4", {"conditions": ["sepsys"]}, "Did you mean 'sepsis'"),
        ("mimic4", {"conditions": ["pneumonia"]}, "1  admissions: dropped, none of the conditions"),
        ("mimic4", {"min_age": 60, "conditions": []}, "no case"),
        ("mimic4", {"match": "text"}, "no admission diagnosis"),
        ("mimic4", {"attributes": ["religion"]}, "Unknown attribute 'religion'"),
        ("mimic4", {"drug_source": "inputevents", "items": ["Pills"]}, "item category 'Pills'"),
        ("mimic4", {"drug_source": "inputevents", "items": [5]}, "no case"),
        ("mimic3", {"drug_source": "emar"}, "no eMAR"),
        ("mimic4_antidiabetic", {}, "no case"),
        ("mimic4_antidiabetic", {"codes": []}, "no case"),
        ("mimic4_antidiabetic", {"required": ["hba1c"]}, "Unknown lab or measurement"),
        ("mimic3_antidiabetic", {"measurements": ["bmi"]}, "no outpatient measurements"),
        ("mimic4_resistance", {"windows": [30, 7]}, "rising"),
        ("mimic4_resistance", {}, "Unknown antibiotic 'nitrofurantoin'"),
        ("mimic4_resistance", {"antibiotics": []}, "no case"),
    ],
)
def test_settings_that_cannot_work_say_why(tmp_path, refusal, name, settings, cause):
    assert cause in refusal(name, make(tmp_path / "mimic", int(name[5])), **settings)


def test_the_cache_notices_changed_files_and_settings(folder):
    first = prepare_cohort(source("mimic4", folder))
    assert prepare_cohort(source("mimic4", folder, procedures=0)) != first
    assert prepare_cohort(source("mimic4", make(folder, 4, admissions=[stay(10, 5)]))) != first
