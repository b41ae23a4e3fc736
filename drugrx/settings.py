"""Bounds for the dataclass fields of sources and models, checked when a config is built."""

from collections.abc import Sequence
from dataclasses import field
from typing import TypeVar

from drugrx.errors import InputError

T = TypeVar("T")


def positive(default: T) -> T:
    return field(default=default, metadata={"gt": 0, "lt": 1e12})


def at_least(low: float, default: T) -> T:
    return field(default=default, metadata={"ge": low, "lt": 1e12})


def rate(default: float) -> float:
    """A share in [0, 1)."""
    return field(default=default, metadata={"ge": 0, "lt": 1})


def require_positives(key: str, values: Sequence[float], most: int = 10**9) -> None:
    if not values or not all(0 < value <= most for value in values):
        raise InputError(f"{key} must list numbers above 0 and up to {most:,}, such as [100,10].")
