"""Telling a drug's name from other words, by the endings that generic names share."""

import re

from drugrx.data.drugs.brands import BRANDS
from drugrx.data.drugs.cleaning import ingredients

STEMS = re.compile(
    r"(ce[fp]h?|sulfa|insulin).*|.+(cillin|m[iy]cin|kacin|oxacin|penem|cycline|azole|parin|semide"
    r"|thiazide|olol|pril|sartan|dipine|vastatin|formin|gliptin|flozin|glutide|a[sz]one|solone"
    r"|azepam|azolam|fentanil|caine|curonium|setron|tidine|xaban|vir|mab|tinib)"
)


def is_a_drug_name(text: str) -> bool:
    """A no is not sure: the list of drugs is short, and not all names have such an ending."""
    name = ingredients(text.replace("_", " ")).name
    return name in BRANDS or all(map(STEMS.fullmatch, re.split("[/ ]", name)))
