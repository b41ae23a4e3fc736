from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drugrx.data.cache import open_cohort, prepare_cohort
from drugrx.data.cohort import TABLES, About, Cohort
from drugrx.data.flow import FlowStep
from drugrx.data.source import Source
from drugrx.errors import InputError

CASES = pd.DataFrame(
    {
        "case": [30, 10, 20],
        "patient": ["a", "a", "b"],
        "time": [1, 2, 1],
        "age": [70, 71, 45],
        "gender": ["F", "F", None],
    }
)
OUTCOMES = pd.DataFrame({"case": [20, 10, 10], "drug": ["x", "y", "x"], "count": [1, 2, 3]})
EVENTS = pd.DataFrame(
    {"case": [20, 20, 10], "kind": ["icd", "icd", "procedure"], "code": ["038", "038", "1"]}
)
COHORT = Cohort.build(CASES, OUTCOMES, EVENTS, about=About(flow=[FlowStep("read", "rows read", 3)]))


def test_build_orders_by_time_and_numbers_the_rows():
    assert list(COHORT.cases["case"]) == ["30", "10", "20"]
    assert COHORT.attributes == ["age", "gender"]
    assert COHORT.outcomes[["case", "drug", "count"]].to_numpy().tolist() == [
        *([1, 0, 3], [1, 1, 2], [2, 0, 1])
    ]
    assert COHORT.events.to_numpy().tolist() == [[1, "procedure", "1"], [2, "icd", "038"]]


@given(st.permutations(range(3)), st.permutations(range(3)), st.permutations(list(CASES)))
def test_the_fingerprint_ignores_order_and_flow(first, second, columns):
    shuffled = Cohort.build(CASES[columns].iloc[first], OUTCOMES.iloc[second], EVENTS.iloc[first])
    assert shuffled.fingerprint == COHORT.fingerprint


def test_the_fingerprint_follows_every_part_of_the_content():
    cohorts = [
        COHORT,
        Cohort.build(CASES.assign(age=1), OUTCOMES, EVENTS),
        Cohort.build(CASES.rename(columns={"age": "albumin"}), OUTCOMES, EVENTS),
        Cohort.build(CASES, OUTCOMES.assign(count=1), EVENTS),
        Cohort.build(CASES, OUTCOMES.replace({"y": "z"}), EVENTS),
        Cohort.build(CASES, OUTCOMES, EVENTS.replace({"1": "2"})),
        replace(COHORT, about=About(absent="unknown")),
    ]
    assert len({cohort.fingerprint for cohort in cohorts}) == len(cohorts)


@pytest.mark.parametrize(
    "cohort",
    [
        COHORT,
        Cohort.build(CASES, OUTCOMES),
        Cohort.build(CASES, OUTCOMES[:0]),
        Cohort.build(CASES.assign(gender=None), OUTCOMES),
        Cohort.build(CASES, OUTCOMES, drugs=pd.DataFrame({"drug": ["x", "y", "z"]})),
        COHORT.keep_cases(np.array([True, True, False])),
    ],
)
def test_a_saved_cohort_loads_unchanged(tmp_path, cohort):
    cohort.save(tmp_path)
    loaded = Cohort.load(tmp_path)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(cohort, name))
    assert (loaded.about, loaded.fingerprint) == (cohort.about, cohort.fingerprint)


def test_subsets_equal_a_cohort_built_from_less():
    fewer_cases = COHORT.keep_cases(np.array([False, True, False]))
    assert fewer_cases.fingerprint == Cohort.build(CASES[1:2], OUTCOMES[1:], EVENTS[2:]).fingerprint
    fewer_drugs = COHORT.keep_drugs(np.array([False, True]))
    assert fewer_drugs.fingerprint == Cohort.build(CASES, OUTCOMES[1:2], EVENTS).fingerprint
    less = COHORT.without(["age", "icd"])
    assert (less.attributes, less.event_kinds) == (["gender"], ["procedure"])
    with pytest.raises(InputError, match="Did you mean 'age'"):
        COHORT.without(["agee"])


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ((CASES.assign(case=10), OUTCOMES), "'10' is listed twice"),
        ((CASES.assign(patient=None), OUTCOMES), "has no patient"),
        ((CASES[:2], OUTCOMES), "case '20', which is not listed"),
        ((CASES, OUTCOMES.assign(drug="x")), "two outcomes"),
        ((CASES, OUTCOMES, EVENTS.assign(code=None)), "no kind or no code"),
    ],
)
def test_build_refuses_tables_that_disagree(tables, message):
    with pytest.raises(InputError, match=message):
        Cohort.build(*tables)


@dataclass(frozen=True, kw_only=True)
class AgeFile(Source):
    path: str
    offset: int = 0

    def files(self):
        return [Path(self.path)]

    def read(self):
        with Path(self.path).with_suffix(".log").open("a") as log:
            log.write("r")
        age = int(Path(self.path).read_text()) + self.offset
        return Cohort.build(CASES.assign(age=age), OUTCOMES)


def test_the_cache_reads_again_only_after_a_change(tmp_path):
    def age_and_reads(**settings):
        cohort = open_cohort(prepare_cohort(AgeFile(path=str(file), **settings)))
        return cohort.cases["age"][0], len(file.with_suffix(".log").read_text())

    (file := tmp_path / "age.txt").write_text("50")
    assert age_and_reads() == age_and_reads() == (50, 1)
    assert age_and_reads(offset=1) == (51, 2)
    file.write_text("60")
    assert age_and_reads() == (60, 3)


def test_a_failed_read_leaves_no_cohort(tmp_path, results):
    (file := tmp_path / "age.txt").write_text("old")
    with pytest.raises(ValueError, match="old"):
        prepare_cohort(AgeFile(path=str(file)))
    assert not (results / "cohorts").exists()
