"""One name for what CareVue, MetaVision and the pharmacy record under several."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from drugrx.data.drugs.brands import MEANINGS
from drugrx.data.drugs.cleaning import Product, ingredients
from drugrx.data.drugs.vocabulary import merged_names
from drugrx.data.drugs.words import FLUIDS
from drugrx.data.spelling import lowered

SYNONYMS = {
    "alteplase": ["tpa"],
    "dextrose 30%": ["d 30w"],
    "dextrose 5% in lactated ringers": ["d5lr", "d5rl", "d5 ringers lact."],
    "dextrose 5% in sodium chloride 0.2%": ["d5/.2ns", "d5 1/4ns"],
    "dextrose 5% in sodium chloride 0.45%": ["d5/.45ns"],
    "dextrose 5% in sodium chloride 0.9%": ["d5ns"],
    "epinephrine": ["epinephrine-k"],
    "eptifibatide": ["integrelin"],
    "fresh frozen plasma": ["fresh froz plasma"],
    "hydrochloric acid": ["hcl", "hydrochloric acid - hcl"],
    "immune globulin": ["ivig"],
    "labetalol": ["labetolol"],
    "multivitamins": ["mvi"],
    "nitroglycerin": ["nitroglycerine-k"],
    "norepinephrine": ["levophed-k"],
    "or autologous blood intake": ["or autologous blood"],
    "or colloid intake": ["or colloid"],
    "or crystalloid intake": ["or crystalloid"],
    "or ffp intake": ["or ffp"],
    "or packed rbc intake": ["or packed rbc's"],
    "or platelet intake": ["or platelets"],
    "packed red blood cells": ["packed rbc's", "prbc's", "washed prbc's"],
    "pacu colloid intake": ["pacu colloids"],
    "pacu crystalloid intake": ["pacu crystalloids"],
    "pentobarbital": ["pentobarbitol"],
    "peripheral parenteral nutrition": ["ppn"],
    "phenylephrine": ["neosynephrine", "neosynephrine-k"],
    "piggyback": ["iv piggyback"],
    "potassium chloride": ["potassium chloride replacement"],
    "potassium phosphate": ["k phos"],
    "sodium phosphate": ["na phos"],
    "tpn": ["tpn without lipids"],
    "tpn with lipids": ["tpn w/lipids", "tpn w/ lipids"],
}
"""MIMIC's own shorthand and misspellings. Model-labelled from D_ITEMS and the demos."""

_COMMON = FLUIDS | {one.name for name in MEANINGS.values() for one in ingredients(name).ingredients}


def drug_names(labels: Iterable[str], synonyms: Mapping[str, list[str]]) -> dict[str, str]:
    """The name of each label, in lower case. The user's `synonyms` have the last word."""
    names = {label: _plain(label) for label in labels}
    names = _renamed(names, SYNONYMS)
    # A plain "Insulin" does not say which kind, so where it occurs all kinds share its node.
    if ingredients("insulin") in map(ingredients, names.values()):
        names |= {label: "insulin" for label in names if ingredients(names[label]).is_insulin}
    names = _renamed(names, synonyms)
    shared = merged_names(sorted(set(names.values())))
    return {label: shared[name] for label, name in names.items()}


def _plain(label: str) -> str:
    """MIMIC's brackets hold remarks, and a common drug goes by its ingredients."""
    label = re.sub(r"(?i)_old_\d$", "", label)
    product, text = _drug(label), lowered(re.sub(r"\([^)]*\)", " ", label)).removesuffix(" hcl")
    is_common = product.is_insulin or all(one.name in _COMMON for one in product.ingredients)
    return product.name if is_common or _drug(text) != product else text


def _drug(label: str) -> Product:
    return replace(ingredients(label), remark="")


def _renamed(names: dict[str, str], table: Mapping[str, list[str]]) -> dict[str, str]:
    mains = {_drug(other): lowered(main) for main in table for other in (main, *table[main])}
    return {label: mains.get(_drug(name), name) for label, name in names.items()}
