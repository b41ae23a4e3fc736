import io
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drugrx.chunks import chunks
from drugrx.clinical import Advisor, explanation
from drugrx.errors import InputError
from tests.clinical.hospital import DRUGS, save, simulate, train, train_on

PATIENT = {"age": 88, "diagnosis": "sepsis"}


def suggestions(advisor, attributes=PATIENT, drugs=(), events=(), **options):
    cases = advisor.case(attributes, drugs, events)
    return advisor.predict(cases, top=0, **options).table.set_index("drug")


def test_a_moved_run_predicts_from_the_shell_and_loads_nothing_slow(moved_run, tmp_path):
    (tmp_path / "new.csv").write_text("case,age,diagnosis\n007,40,sepsis\n")
    command = ["-X", "importtime", "-m", "drugrx.cli", "predict", moved_run, tmp_path / "new.csv"]
    done = subprocess.run([sys.executable, *command, "--csv"], capture_output=True, text=True)
    header, *rows = done.stdout.splitlines()
    assert header.startswith("case,rank,drug,probability,base_rate")
    assert [row.split(",")[:2] for row in rows] == [["007", str(n)] for n in range(1, 8)]
    assert {row.split(",")[2] for row in rows[:2]} == {"vancomycin", "heparin"}
    assert ",'=1+1," in done.stdout
    assert done.stderr.count("research tool") == 1
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    slow = {"torch._dynamo", "torch_geometric", "sklearn", "hydra", "matplotlib", "scipy.stats"}
    assert "pandas" in imported and not slow & imported


def test_csv_reads_back_as_the_table_whatever_the_ids(drugrx, moved_run, advisor, tmp_path):
    ids = ['Smith, "J"', "=SUM(A1)", "é\nè"]
    [file] = save(tmp_path, cases=pd.DataFrame({"case": ids, **PATIENT}))
    printed = pd.read_csv(io.StringIO(drugrx("predict", moved_run, file, "--csv")[1]))
    assert set(printed["case"]) == {ids[0], "'=SUM(A1)", ids[2]}
    table = advisor.predict(advisor.read(file)).table
    np.testing.assert_allclose(printed["probability"], table["probability"], atol=1e-6)


def test_the_readable_table_is_cut_and_says_so(drugrx, moved_run, newcomers):
    code, out, _ = drugrx("predict", moved_run, newcomers[1][0], "--top", "2")
    assert code == 0 and "diagnosis=sepsis (vs stroke)" in out
    assert out.endswith("... and 5,800 more rows. --csv prints them all.\n")


def test_drugs_on_record_inform_are_not_suggested_and_clash(advisor):
    blank, treated = suggestions(advisor), suggestions(advisor, drugs=["Furosemide "])
    assert set(treated.index) == set(DRUGS) - {"furosemide"}
    assert list(treated["rank"]) == [1, 2, 3, 4, 5, 6]
    assert treated["probability"].is_monotonic_decreasing
    assert treated.at["potassium", "probability"] > blank.at["potassium", "probability"] + 0.3
    assert treated.at["potassium", "reason_1"] == "on furosemide"
    clashes = treated["clashes"][["digoxin", "heparin", "insulin"]].tolist()
    assert clashes == ["furosemide", "", "not checked"]


def test_reasons_name_the_planted_causes_with_their_exact_effects(advisor):
    events = [("icd", "E11"), ("icd", "Z00")]
    table = suggestions(advisor, events=events)
    mean_age = advisor.schema.means[0]
    for drug, reason, attributes, others in (
        ("vancomycin", "diagnosis=sepsis (vs stroke)", {"diagnosis": "stroke"}, events),
        ("digoxin", f"age > {mean_age:.3g}", {"age": mean_age}, events),
        ("insulin", "icd=E11", {}, events[1:]),
    ):
        changed = suggestions(advisor, PATIENT | attributes, events=others)
        effect = table.at[drug, "probability"] - changed.at[drug, "probability"]
        assert table.at[drug, "reason_1"] == reason
        assert table.at[drug, "effect_1"] == pytest.approx(effect, abs=1e-5) and effect > 0.2
    assert table.at["vancomycin", "base_rate"] == pytest.approx(0.3 * 0.85 + 0.7 * 0.02, abs=0.03)


def test_a_large_file_keeps_its_probabilities_and_main_reasons(advisor, newcomers, monkeypatch):
    cases = advisor.read(*newcomers[1])
    exact = advisor.predict(cases).table
    monkeypatch.setattr(explanation, "PROBES", 4 * len(cases))
    monkeypatch.setattr(explanation, "chunks", partial(chunks, cells=50_000))
    screened = advisor.predict(cases)
    assert any("4 most promising" in notice for notice in screened.notices)
    np.testing.assert_allclose(screened.table["probability"], exact["probability"], atol=1e-6)
    strong = exact["effect_1"].abs() > 0.1
    assert (screened.table["reason_1"] == exact["reason_1"])[strong].mean() > 0.9


@settings(max_examples=12)
@given(
    age=st.sampled_from([None, 35, 88.5, 900]),
    diagnosis=st.sampled_from([None, "sepsis", " TRAUMA", "gout"]),
    drugs=st.sets(st.sampled_from([*DRUGS, "unheard of"]), max_size=8),
    codes=st.sets(st.sampled_from(["E11", "z00", "Q99"])),
)
def test_one_patients_values_give_what_files_give(
    advisor, tmp_path_factory, age, diagnosis, drugs, codes
):
    attributes = {"age": age, "diagnosis": diagnosis}
    files = save(
        tmp_path_factory.mktemp("one"),
        cases=pd.DataFrame([{"case": "patient", **attributes}]),
        given=pd.DataFrame({"case": "patient", "drug": list(drugs)}),
        events=pd.DataFrame({"case": "patient", "kind": "icd", "code": list(codes)}),
    )
    direct = advisor.case(attributes, drugs, [("icd", code) for code in codes])
    for use in (advisor.predict, advisor.review):
        mine, theirs = use(direct), use(advisor.read(*files))
        pd.testing.assert_frame_equal(mine.table, theirs.table, check_categorical=False)
        assert mine.notices == theirs.notices


def test_what_is_unseen_or_missing_is_reported_and_taken_for_nothing_else(advisor, tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("cases", "given", "events")]
    files[0].write_text(
        "case,age,diagnosis\na,60,sepsys\nb,60,\nc,,stroke\nd,600,stroke\ne,60,stroke"
    )
    files[1].write_text("case,drug\na,furosemid\n")
    files[2].write_text("case,kind,code\na,icd,E1\na,lab,E11\n")
    advice = advisor.predict(advisor.read(*files))
    table = advice.table.set_index("case")
    assert table["gaps"].groupby("case").first().tolist() == [
        "diagnosis unseen; drug unknown; event unseen",
        "diagnosis missing",
        "age missing",
        "age out of range",
        "",
    ]
    np.testing.assert_allclose(*(table.loc[case, "probability"] for case in "ab"), atol=1e-6)
    for value in ("'sepsys'", "'furosemid'", "'icd=E1', 'lab=E11'", "age missing in case 'c'"):
        assert value in "\n".join(advice.notices)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"case,age\na,60\n", "no column 'diagnosis'"),
        (b"case,age,diagnosis\na,old,sepsis\n", "row 2, column 'age': 'old' is not a number"),
        (b"case,age,diagnosis\na,60,s\xe9psis\n", "set --encoding"),
        (b"case;age;diagnosis\na;1.234;sepsis\n", "set --decimal"),
        (b"case,age,diagnosis\na,{0}.decimal,sepsis\n", "'{0}.decimal' is not a number"),
        (b"case,age,diagnosis\n", "no cases"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(drugrx, moved_run, tmp_path, content, message):
    (tmp_path / "new.csv").write_bytes(content)
    code, out, _ = drugrx("predict", moved_run, tmp_path / "new.csv", "--csv")
    assert "new.csv" in code and message in code and "dataset" not in code and not out


@pytest.mark.parametrize("age", ["old", float("inf"), [1, 2]])
def test_a_value_that_is_no_number_is_refused(advisor, age):
    with pytest.raises(InputError, match=r"age: .* is not a number"):
        advisor.case({"age": age})


def test_the_headers_of_training_are_read_again(tmp_path):
    tables = {
        n: t.rename(columns={"case": "Stay", "age": "Years"}) for n, t in simulate(300, 0).items()
    }
    mapped = ["dataset.columns.case=Stay", "dataset.columns.age=Years"]
    advisor = Advisor(train_on(tmp_path, tables, "sweep=deploy", "model=logistic", *mapped))
    cases = advisor.read(tmp_path / "cases.csv")
    assert cases.records.numbers[:, 0].tolist() == tables["cases"]["Years"].tolist()


def test_earlier_admissions_count_only_with_their_drugs(tmp_path):
    advisor = Advisor(train("dataset.cases=600", "sweep=deploy", "model=logistic"))
    stays = {"case": ["old", "new"], "patient": "p", "time": [1, 2], "history_only": [1, 0]}
    files = save(
        tmp_path,
        cases=pd.DataFrame({**stays, **PATIENT, "gender": "F"}),
        given=pd.DataFrame({"case": "old", "drug": ["heparin", "unheard of"]}),
    )
    table = advisor.predict(advisor.read(*files), top=0, reasons=5).table
    assert set(table["case"]) == {"new"} and "heparin" in set(table["drug"])
    assert (table.filter(like="reason") == "earlier admissions").any(axis=None)
    alone = advisor.read(files[0])
    assert not alone.records.history.nnz and any("as a first" in n for n in alone.notices)


def test_a_resistance_run_recommends_and_ranks_no_drug(drugrx, tmp_path):
    cases, rng = simulate(900, 0)["cases"], np.random.default_rng(0)
    chances = {
        "first": np.where(cases["diagnosis"] == "stroke", 0.03, 0.9),
        "reserve": np.where(cases["diagnosis"] == "trauma", 0.9, 0.03),
    }
    results = pd.concat(
        cases[["case"]]
        .assign(drug=drug, label=1 * (rng.random(900) < chance))
        .sample(600, random_state=rng)
        for drug, chance in chances.items()
    )
    order = ["dataset.preference=[first,reserve]", "dataset.second_line=[reserve]"]
    tables = {"cases": cases, "administrations": results}
    run = train_on(tmp_path, tables, "sweep=deploy", "model=logistic", *order)
    new = pd.DataFrame({"case": [*"abc"], "age": 60, "diagnosis": ["stroke", "sepsis", "trauma"]})
    [file] = save(tmp_path, new=new)
    _, out, err = drugrx("predict", run, file, "--csv")
    table = pd.read_csv(io.StringIO(out))
    assert not {"drug", "rank", "probability"} & set(table)
    chosen = table.query("verdict == 'recommended'")[["case", "antibiotic", "second_line"]]
    assert chosen.to_numpy().tolist() == [["a", "first", "no"], ["b", "reserve", "yes"]]
    assert "under its threshold for 'c'" in err
    truth = [0.03, 0.03, 0.9, 0.03, 0.9, 0.9]  # untested cells taken as susceptible would give 0.6
    np.testing.assert_allclose(table["resistance_probability"], truth, atol=0.1)
    assert "resistance run" in drugrx("review", run, file, tmp_path / "administrations.csv")[0]
    with pytest.raises(InputError, match="predicts resistance"):
        Advisor(run).predict(Advisor(run).read(file))
    assert drugrx("equity", run, "--csv")[1].startswith("attribute,subgroup,patients,auc")
