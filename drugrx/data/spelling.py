"""When two spellings of a text are the same. What is special to drugs is in `drugs/cleaning.py`."""

import re
import unicodedata


def tidy(text: str) -> str:
    """As it was written, but for its spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def lowered(text: str) -> str:
    return " ".join(text.lower().split())


def spelling_key(text: str) -> str:
    """One form for all spellings that differ only by case, spaces, Unicode form or a full stop."""
    return re.sub(r"(?<=[a-z])\.$", "", tidy(unicodedata.normalize("NFKC", text)).casefold())
