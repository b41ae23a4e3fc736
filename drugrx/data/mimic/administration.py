"""The main job: admissions × the drugs given during them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from drugrx.data.cohort import About, Cohort
from drugrx.data.drugs.vocabulary import merging_step
from drugrx.data.mimic import drug_tables, selection
from drugrx.data.mimic.admissions import (
    DEMOGRAPHICS,
    IDS_AND_TIMES,
    commonest,
    complete_after,
    read_admissions,
    read_codes,
    read_patients,
)
from drugrx.data.mimic.categories import labelled, per_value, recode, stacked
from drugrx.data.mimic.coverage import Gap, uncharted_cells
from drugrx.data.mimic.doses import total_doses
from drugrx.data.mimic.products import is_no_drug, is_plain_fluid
from drugrx.data.mimic.release import Release
from drugrx.data.mimic.scan import ID, Among
from drugrx.data.mimic.source import MimicSource, nobody_left
from drugrx.data.mimic.synonyms import drug_names
from drugrx.errors import InputError, unknown
from drugrx.settings import at_least, positive


@dataclass(frozen=True, kw_only=True)
class Administration(MimicSource):
    """The settings are explained in conf/dataset/mimic3.yaml."""

    conditions: list[str] = field(default_factory=list)
    match: Literal["text", "any_code", "principal_code"] = "any_code"
    condition_texts: dict[str, list[str]] = field(default_factory=dict)
    condition_codes: dict[str, list[str]] = field(default_factory=dict)
    size: int | None = positive(4000)
    balanced: bool = False
    one_per_patient: bool = False
    seed: int = at_least(0, 0)
    history: bool = True
    attributes: list[str] = field(default_factory=DEMOGRAPHICS.copy)
    diagnoses: int | None = at_least(0, 200)
    procedures: int | None = at_least(0, 200)
    graph_events: list[Literal["icd", "procedure"]] = field(default_factory=list)
    drugs: int | None = positive(91)
    drug_source: Literal["inputevents", "prescriptions", "emar"] = "prescriptions"
    items: list[int | str] = field(default_factory=list)
    diluents: bool = False
    emar_given: list[str] = field(default_factory=lambda: ["administered"])
    synonyms: dict[str, list[str]] = field(default_factory=dict)

    def tables(self) -> list[str]:
        self._check()
        record = self._record()
        return [
            *record.tables(self.release),
            *record.other_tables,
            *(["diagnoses_icd"] if self._needs_diagnoses() else []),
            *(["procedures_icd"] if self.procedures != 0 else []),
        ]

    def build(self, release: Release) -> Cohort:
        admissions = read_admissions(release, read_patients(release))
        codes = read_codes(release, "diagnoses_icd") if self._needs_diagnoses() else None
        admissions = self._with_conditions(admissions, codes)
        cases, given, gaps = self._cases_and_drugs(release, admissions)
        scored = cases.loc[~cases["history_only"], "case"]

        rare = ~commonest(given, "drug", scored, self.drugs)
        given = release.drop(
            given, rare, self.drug_source, "not among the cohort's commonest drugs"
        )
        if given.empty:
            raise nobody_left(release)
        outcomes = total_doses(given)
        del given
        ids = pd.Series(outcomes["drug"].unique()).astype("str")
        drugs = pd.DataFrame(
            {"drug": ids, "name": ids.mask(ids.str.fullmatch(rf"{drug_tables.UNLISTED_ITEM}\d+"))}
        )

        uncharted = uncharted_cells(gaps, cases["case"], drugs["drug"])
        for gap, cells in zip(gaps, uncharted, strict=True):
            own = cells[cells["case"].isin(scored)].merge(outcomes, "left_anti")
            if len(own):
                release.note("uncharted", None, f"cells unknown, {gap.why}", len(own))

        events = []
        if codes is not None and self.diagnoses != 0:
            codes = codes[codes["case"].isin(cases["case"])]
            events.append(_events(codes, "icd", scored, self.diagnoses))
        if self.procedures != 0:
            codes = read_codes(release, "procedures_icd", cases["case"])
            events.append(_events(codes, "procedure", scored, self.procedures))
        kinds = {kind for rows in events for kind in rows["kind"].unique()}
        billed = ["diagnosis"] if "diagnosis" in self.attributes and self.match != "text" else []
        return Cohort.build(
            cases[[*IDS_AND_TIMES, "history_only", *dict.fromkeys(self.attributes)]],
            outcomes,
            stacked(events) if events else None,
            drugs,
            About(
                graph_events=[kind for kind in self.graph_events if kind in kinds],
                at_discharge=[*billed, *sorted(kinds)],
            ),
            pd.concat(uncharted) if uncharted else None,
        )

    def _check(self) -> None:
        if self.release == 3 and self.drug_source == "emar":
            raise InputError("MIMIC-III has no eMAR. Set dataset.drug_source to another source.")
        if self.release == 4 and self.match == "text":
            raise InputError("MIMIC-IV has no admission diagnosis. Set dataset.match=any_code.")
        known = self.condition_texts if self.match == "text" else self.condition_codes
        for name in set(self.conditions) - set(known):
            raise unknown("condition", name, known)
        offered = [*DEMOGRAPHICS, "diagnosis", *(["religion"] if self.release == 3 else [])]
        for name in set(self.attributes) - set(offered):
            raise unknown("attribute", name, offered)

    def _record(self) -> drug_tables.DrugRecord:
        return {
            "inputevents": drug_tables.InputEvents(self.items),
            "prescriptions": drug_tables.PharmacyOrders(self.diluents),
            "emar": drug_tables.Emar(self.emar_given),
        }[self.drug_source]

    def _needs_diagnoses(self) -> bool:
        return self.diagnoses != 0 or self.match != "text"

    def _with_conditions(
        self, admissions: pd.DataFrame, codes: pd.DataFrame | None
    ) -> pd.DataFrame:
        known = self.condition_texts if self.match == "text" else self.condition_codes
        patterns = {name: known[name] for name in self.conditions or sorted(known)}
        if codes is None or self.match == "text":
            condition = selection.condition_of(admissions["diagnosis"], patterns)
        else:
            codes = codes[codes["rank"] == 1] if self.match == "principal_code" else codes
            condition = selection.condition_by_code(admissions["case"], codes, patterns)
        names = pd.Categorical([*patterns, "other"])
        ids = admissions["patient" if self.one_per_patient else "case"]
        return admissions.assign(
            condition=condition, diagnosis=names[condition], lot=selection.lots(ids, self.seed)
        )

    def _cases_and_drugs(
        self, release: Release, admissions: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame, list[Gap]]:
        """Draw the cohort among the admissions that the record of drugs covers.

        Only reading the record shows which those are, so it is read for a draw with a margin, and
        read again in the rare case that the margin was too small.
        """
        record, eligible = self._record(), self.of_age(release, admissions, "admissions")
        if self.conditions:
            other = eligible["condition"] == selection.NO_CONDITION
            eligible = release.drop(eligible, other, "admissions", "none of the conditions")
        if eligible.empty:
            raise nobody_left(release)
        likely = eligible["lot"] <= record.margin * self._draw(eligible)["lot"].max()
        wanted = self._with_history(admissions, eligible[likely])
        tables, pairs = _read(release, record, admissions["case"], wanted)
        gaps = record.gaps(release, pairs, self._names)

        covered = admissions["case"][np.any([seen.seen for _, seen in tables.values()], axis=0)]
        why = f"no row in {self.drug_source}, so their drugs are unknown"
        eligible = release.drop(eligible, ~eligible["case"].isin(covered), "admissions", why)
        for gap in gaps:
            # Scored on their positives alone, these would make every drug look commoner.
            if not gap.charted:
                blind = eligible["case"].isin(gap.cases)
                eligible = release.drop(eligible, blind, "admissions", gap.why)
        if eligible.empty:
            raise nobody_left(release)
        drawn = self._draw(eligible)
        release.drop(eligible, ~eligible["case"].isin(drawn["case"]), "admissions", "not drawn")
        scored, kept = admissions["case"].isin(drawn["case"]), self._with_history(admissions, drawn)
        cases = admissions.assign(history_only=~scored)[kept]
        release.note(
            "counted", "admissions", "earlier ones brought back as history", (kept & ~scored).sum()
        )
        if (kept & ~wanted).any():
            tables, _ = _read(release, record, admissions["case"], kept)

        parts = []
        for table in list(tables):
            rows, among = tables.pop(table)
            rows = rows.rename(columns={"hadm_id": "case"})
            rows = rows[rows["case"].isin(cases["case"])]
            release.note_rows(table)
            if among.strays:
                release.note("dropped", table, "dropped, admission empty or unknown", among.strays)
            outside = release.rows[table] - among.strays - len(rows)
            release.note("dropped", table, "dropped, admission outside the cohort", outside)
            rows = record.given(release, table, rows)
            if "time" in rows:
                cases = complete_after(cases, rows)
            rows = self._drugs(release, table, rows[["case", "drug", "amount", "unit"]])
            for gap in gaps:
                if gap.table == table and gap.charted:
                    rows = release.drop(rows, ~rows["drug"].isin(gap.charted), table, gap.why)
            parts.append(rows)
        given = stacked(parts)
        labels = given["drug"].cat.categories
        names = self._names(labels[given["drug"].value_counts(sort=False) > 0])
        release.flow += merging_step(names, self.drug_source)
        gaps = [replace(gap, charted={names[x] for x in gap.charted if x in names}) for gap in gaps]
        return cases, given.assign(drug=recode(given["drug"], names.get)), gaps

    def _names(self, labels: Iterable[str]) -> dict[str, str]:
        return drug_names(filter(self._keeps, labels), self.synonyms)

    def _keeps(self, label: str) -> bool:
        return not is_no_drug(label) and (self.diluents or not is_plain_fluid(label))

    def _drugs(self, release: Release, table: str, rows: pd.DataFrame) -> pd.DataFrame:
        rows = release.drop(rows, rows["drug"].isna(), table, "no drug name")
        other = per_value(rows["drug"], is_no_drug, False)
        rows = release.drop(rows, other, table, "a flush, a feed or a volume of intake")
        kept = per_value(rows["drug"], self._keeps, False)
        return release.drop(rows, ~kept, table, "a carrier or plain fluid")

    def _with_history(self, admissions: pd.DataFrame, drawn: pd.DataFrame) -> pd.Series:
        """The mask of the admissions drawn and of those before them."""
        latest = admissions["patient"].map(drawn.groupby("patient")["time"].max())
        return admissions["case"].isin(drawn["case"]) | (
            self.history & (admissions["time"] < latest)
        )

    def _draw(self, eligible: pd.DataFrame) -> pd.DataFrame:
        return selection.draw(eligible, self.size, self.balanced, self.one_per_patient)


def _read(
    release: Release, record: drug_tables.DrugRecord, cases: pd.Series, wanted: pd.Series
) -> tuple[dict[str, tuple[pd.DataFrame, Among]], dict[str, pd.DataFrame]]:
    """Each table's wanted rows with their filter, and the pairs of its census."""
    tables, pairs = {}, {}
    for table, columns in record.tables(release.version).items():
        among, census = Among("hadm_id", cases, wanted), record.census(release)
        tables[table] = release.read(table, {"hadm_id": ID, **columns}, among, census=census), among
        if census:
            pairs[table] = census.pairs
    return tables, pairs


def _events(codes: pd.DataFrame, kind: str, scored: pd.Series, limit: int | None) -> pd.DataFrame:
    return labelled(codes[commonest(codes, "code", scored, limit)], kind)
