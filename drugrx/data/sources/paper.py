"""The MIMIC-III graph that the authors of the drug administration paper released."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from drugrx.data.cohort import About, Cohort
from drugrx.data.flow import FlowStep
from drugrx.data.source import Source
from drugrx.data.sources.download import first_file, locate
from drugrx.errors import InputError

URL = (
    "https://raw.githubusercontent.com/cammarasana123/drugAdministration/"
    "71ea27c65ddf313d5f8e26c38dae51c11edcffc9/DATASET"
)
CHECKSUMS = {
    "ITEM.xlsx": "424a6e20e908e6ec514174c3959bb512143b4dde248f56b435797cab9e782b17",
    "PATIENTS.xlsx": "36fa3b3ff2c0e401f682a7e3a8262c14466cf38df26d9214451d2c78df659e77",
    "PD.xlsx": "5eb38c65af4482cafa263b4156efe8f7c6ed453db8aaf96b6fc190ef89d7f9bd",
    "PE.xlsx": "62c450692a4767aaae8e80daf72338b620c0b4d7d9238daebf68354b81ce52c7",
    "PG.xlsx": "eea72205e03c51bdb8a09f00d32cde8dcf2e1caf9bcd4cf32489782b4d901e3c",
    "PIN.xlsx": "7574d257962c727f3a0fafff80556f70aff63535d82728ddcbf7e7e0658eb9de",
    "PIT.xlsx": "4f76e551802b2c6bd074d894e7bcb14a53aa6ea5fdbbe233c65405179025b012",
    "PM.xlsx": "f3ce1b78328b4d6f998aca725dbb5b7101a3c0e8c25c71fec7d65e9c193bd2c6",
    "PR.xlsx": "0229c5dd32a31110067fb27cc600fcd7046518605fce71ff26759cc1d4eebea3",
}
EDGE_FILES = {
    "diagnosis": "PD.xlsx",
    "ethnicity": "PE.xlsx",
    "gender": "PG.xlsx",
    "insurance": "PIN.xlsx",
    "marital": "PM.xlsx",
    "religion": "PR.xlsx",
}


@dataclass(frozen=True, kw_only=True)
class Paper(Source):
    """Patients, drugs and attributes are integer codes: the release has no names."""

    path: str | None = None
    url: str = URL

    def files(self) -> list[Path]:
        folder = locate("paper", self.path, self.url, CHECKSUMS)
        return [first_file(folder, name) for name in CHECKSUMS]

    def read(self) -> Cohort:
        files = {file.name: file for file in self.files()}
        cases = _sheet(files["PATIENTS.xlsx"], ID="case", AGE="age")
        drugs = _sheet(files["ITEM.xlsx"], ID="drug")
        for attribute, name in EDGE_FILES.items():
            edges = _sheet(files[name], source="case", target="code")
            if sorted(edges["case"]) != sorted(cases["case"]):
                raise InputError(f"{files[name]} must have one row for each of PATIENTS.xlsx.")
            cases[attribute] = cases["case"].map(edges.set_index("case")["code"]).astype("str")
        outcomes = _sheet(
            files["PIT.xlsx"], source="case", target="drug", COUNT="count", AMOUNT="amount"
        )
        flow = [
            FlowStep("read", "patients read", len(cases)),
            FlowStep("read", "patient-drug edges read", len(outcomes)),
        ]
        try:
            return Cohort.build(cases, outcomes, drugs=drugs, about=About(flow=flow))
        except InputError as error:
            raise InputError(f"The files in {files['PIT.xlsx'].parent} disagree. {error}") from None


def _sheet(file: Path, **names: str) -> pd.DataFrame:
    """These integer columns of the first sheet, renamed. The second holds only reverse edges."""
    from python_calamine import CalamineError

    try:
        sheet = pd.read_excel(file, engine="calamine", usecols=list(names), dtype="int64")
    except (CalamineError, OSError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Get a fresh copy of it.") from error
    return sheet.rename(columns=names)
