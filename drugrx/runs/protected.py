"""What must not steer a suggestion: religion, ethnicity, insurance and marital status."""

import re

_WORDS = re.compile(
    r"relig|ethnic|insur|marital|marriage|civil status|health plan|financial class"
    r"|\b(race|racial|hispanic|latin[oax]|caucasian|is (white|black|asian)|faith|denomination"
    r"|pay[eo]r|medicaid|medicare|married|widowed|divorced)\b"
)


def is_protected(name: str) -> bool:
    """Whether a column such as `Marital Status`, `patientRace` or `payer_code` is one of them."""
    words = re.findall(r"[a-z]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower())
    return bool(_WORDS.search(" ".join(words)))
