"""Bounds for the dataclass fields of sources and models, checked when a config is built."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def positive(default: T) -> T:
    return field(default=default, metadata={"gt": 0, "lt": 1e12})


def at_least(low: float, default: T) -> T:
    return field(default=default, metadata={"ge": low, "lt": 1e12})


def rate(default: float) -> float:
    """A share in [0, 1)."""
    return field(default=default, metadata={"ge": 0, "lt": 1})
