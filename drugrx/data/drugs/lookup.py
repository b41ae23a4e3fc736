"""Finding a cohort's drugs in outside sources."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from drugrx.data.drugs import files as drug_files
from drugrx.data.drugs.knowledge import Knowledge
from drugrx.data.drugs.names import NameIndex
from drugrx.paths import data_dir

MOST_NAMED = 100
NAMELESS = {
    "interactions": "the data set gives its drugs as codes, with no names to look up",
    "structures": "the data set gives its drugs as codes, with no names to look up, "
    "so only subset.drugs=all can run on it",
}


@dataclass(frozen=True, kw_only=True)
class Lookup:
    interactions: str | None = None
    """A file or folder of pairs. None takes DRUGRX_DATA/ddinter if it exists; "none" takes none."""
    skip_levels: list[str] = field(default_factory=lambda: ["minor", "unknown"])
    structures: str | None = None
    """A file of names and SMILES, which goes before ChEMBL."""
    chembl: bool = True

    def find(self, drugs: pd.DataFrame, *, structures: bool) -> Knowledge:
        """What is known of a cohort's `drugs` table. Structures are looked up only on request."""
        if drugs["name"].isna().all():
            kinds = ("interactions", "structures") if structures else ("interactions",)
            return Knowledge(notes={kind: NAMELESS[kind] for kind in kinds})
        names = dict(zip(drugs["drug"], drugs["name"].fillna(""), strict=True))
        smiles, notes = None, {}
        interactions, notes["interactions"] = self._interactions(names)
        if structures:
            smiles, notes["structures"] = self._structures(names)
        return Knowledge(interactions=interactions, smiles=smiles, notes=notes)

    def _interactions(self, names: dict[str, str]) -> tuple[dict[str, list[str]] | None, str]:
        path = Path(self.interactions).expanduser() if self.interactions else data_dir() / "ddinter"
        if self.interactions == "none" or not (self.interactions or path.exists()):
            return None, "none loaded"
        listed = drug_files.read_pairs(path, self.skip_levels)
        index, drugs_of = NameIndex(listed.names), defaultdict(set)
        clashes: dict[str, set[str]] = {}
        for drug, name in names.items():
            for entry in index.products(name):
                drugs_of[entry].add(drug)
                clashes[drug] = set()
        for one, other in listed.pairs[listed.pairs.isin(set(drugs_of)).all(axis=1)].to_numpy():
            for mine, theirs in ((one, other), (other, one)):
                for drug in drugs_of[mine]:
                    clashes[drug] |= drugs_of[theirs] - {drug}
        pairs = sum(map(len, clashes.values())) // 2
        note = (
            f"{listed.origin}: {pairs:,} pair{'s' * (pairs != 1)} among {_coverage(clashes, names)}"
        )
        return {drug: sorted(others) for drug, others in clashes.items()}, note

    def _structures(self, names: dict[str, str]) -> tuple[dict[str, str] | None, str]:
        sources, remarks = {}, []
        if self.structures:
            sources["your file"] = drug_files.read_structures(Path(self.structures).expanduser())
        if self.chembl and (approved := drug_files.approved_drugs()):
            sources["ChEMBL's approved drugs"] = approved
        elif self.chembl:
            remarks.append("ChEMBL's structures need `pip install '.[chem]'`")
        if not sources:
            return None, remarks[0] if remarks else "none loaded"
        smiles: dict[str, str] = {}
        for source in sources.values():
            index = NameIndex(source)
            for drug, name in names.items():
                if drug not in smiles and (entries := index.molecules(name)):
                    smiles[drug] = ".".join(source[entry] for entry in entries)
        coverage = f"{', then '.join(sources)}: {_coverage(smiles, names)}"
        return smiles, "; ".join([*remarks, coverage])


def _coverage(found: Collection[str], names: dict[str, str]) -> str:
    missing = [name or drug for drug, name in names.items() if drug not in found]
    text = f"{len(found):,} of {len(names):,} drugs"
    if missing:
        text += f"; not found: {', '.join(missing[:MOST_NAMED])}"
    if len(missing) > MOST_NAMED:
        text += f" and {len(missing) - MOST_NAMED:,} more"
    return text
