"""Errors that a user can mend."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or settings. Commands print the message alone, without a traceback."""


class UnsuitedError(InputError):
    """A model or protocol cannot work on this cohort, and the message says why."""


def unknown(what: str, given: object, choices: Iterable[object]) -> InputError:
    names = [str(choice) for choice in choices]
    close = difflib.get_close_matches(str(given), names, n=1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    return InputError(f"Unknown {what} '{given}'.{hint} Choices: {', '.join(names) or 'none'}.")
