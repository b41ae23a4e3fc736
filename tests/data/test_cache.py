import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from drugrx.data.cache import cohort_folder, open_cohort, prepare_cohort, prepare_with_flow
from drugrx.data.cohort import TABLES, Cohort
from drugrx.data.synthetic import Synthetic
from drugrx.errors import InputError
from tests.damage import every_damage, spoil

SOURCE = Synthetic(cases=60, drugs=12, drugs_per_case=3)
COHORT = SOURCE.read()
FILES = ["about.json", *(f"{name}.parquet" for name in TABLES)]


def assert_whole(cohort):
    for name in TABLES:
        pd.testing.assert_frame_equal(
            getattr(cohort, name), getattr(COHORT, name), check_dtype=False
        )


def assert_prepared_as(first):
    again = prepare_with_flow(SOURCE)
    assert (again.fingerprint, again.flow) == (first.fingerprint, first.flow)
    assert_whole(open_cohort(first.fingerprint))


@every_damage
@pytest.mark.parametrize("name", [*FILES, ""])
def test_a_damaged_cohort_is_refused_and_made_again(name, how, capsys):
    first = prepare_with_flow(SOURCE)
    spoil(cohort_folder(first.fingerprint) / name, how)
    with pytest.raises(InputError, match=f"{first.fingerprint} is missing or damaged"):
        open_cohort(first.fingerprint)
    assert_prepared_as(first)
    assert capsys.readouterr().err.count("\n") == ((name, how) != ("", "missing"))


def test_one_changed_bit_is_noticed():
    first = prepare_with_flow(SOURCE)
    file = cohort_folder(first.fingerprint) / "outcomes.parquet"
    content = bytearray(file.read_bytes())
    content[100] ^= 1
    file.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        open_cohort(first.fingerprint)
    assert_prepared_as(first)


def test_a_table_of_another_cohort_is_replaced():
    first, other = prepare_with_flow(SOURCE), prepare_cohort(replace(SOURCE, cases=50))
    shutil.copy(cohort_folder(other) / "outcomes.parquet", cohort_folder(first.fingerprint))
    assert_prepared_as(first)


@every_damage
@pytest.mark.parametrize("pattern", ["cache/*.json", "cache/*.lock", "cache", "cohorts"])
def test_a_damaged_cache_is_made_again(results, pattern, how):
    first = prepare_with_flow(SOURCE)
    for path in list(results.glob(pattern)):
        spoil(path, how)
    assert_prepared_as(first)


def test_a_whole_cohort_is_not_read_from_its_source_again(results, tmp_path, monkeypatch):
    first = prepare_cohort(SOURCE)
    monkeypatch.setattr(Synthetic, "read", None)
    monkeypatch.setenv("DRUGRX_RESULTS", str(shutil.copytree(results, tmp_path / "copy")))
    monkeypatch.setattr(Cohort, "load", None)
    assert prepare_cohort(SOURCE) == first


def test_what_a_killed_writer_left_is_removed(results):
    folder = cohort_folder(prepare_cohort(SOURCE))
    [pointer] = results.glob("cache/*.json")
    for path in (folder, pointer):
        path.rename(path.with_name(f".{path.name}.abc.partial"))
    prepare_cohort(SOURCE)
    assert not list(results.rglob("*.partial"))


def test_a_flow_stored_as_pairs_opens():
    fingerprint = prepare_cohort(SOURCE)
    file = cohort_folder(fingerprint) / "about.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"flow": [["a.csv: rows read", 3]]}))
    cohort = open_cohort(fingerprint)
    assert [(step.label, step.rows) for step in cohort.about.flow] == [("a.csv: rows read", 3)]
    assert_whole(cohort)
