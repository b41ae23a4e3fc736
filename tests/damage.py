"""The ways in which a file in the results folder gets spoiled."""

import random
import shutil

import pytest


def spoil(path, how):
    content = path.read_bytes() if path.is_file() else b"something"
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    if how == "folder":
        (path / "inner").mkdir(parents=True)
    elif how != "missing":
        path.parent.mkdir(parents=True, exist_ok=True)
        spoiled = {
            "empty": b"",
            "truncated": content[: len(content) // 2],
            "garbage": random.Random(0).randbytes(300),
            "object": b"{}",
            "list": b"[1, 2]",
        }
        path.write_bytes(spoiled[how])


every_damage = pytest.mark.parametrize(
    "how", ["empty", "truncated", "garbage", "object", "list", "folder", "missing"]
)
