import hashlib
import sys
from types import ModuleType

import pytest

from drugrx import fingerprint

FILES = {
    "__init__.py": "",
    "model.py": "def fit():\n    from .parts import loss\n    return loss.SCALE\n",
    "parts/__init__.py": "",
    "parts/loss.py": "import json\nimport mine.constants\nSCALE = 2\n",
    "constants.py": "RATE = 0.1\n",
    "unused.py": "X = 1\n",
}


@pytest.fixture
def hash_with(tmp_path_factory, monkeypatch):
    def hash_with(changes):
        folder = tmp_path_factory.mktemp("mine")
        (folder / "parts").mkdir()
        for name, text in (FILES | changes).items():
            (folder / name).write_text(text)
        package = ModuleType("mine")
        package.__path__ = [str(folder)]
        monkeypatch.setitem(sys.modules, "mine", package)
        return fingerprint.code_fingerprint.__wrapped__("mine.model")

    return hash_with


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"constants.py": '"""Rates."""\n\nRATE = (0.1)  # per step\n'}, True),
        ({"unused.py": "X = 2\n"}, True),
        ({"constants.py": "RATE = 0.2\n"}, False),
        ({"parts/loss.py": FILES["parts/loss.py"].replace("2", "3")}, False),
    ],
)
def test_code_is_hashed_by_what_it_does_and_imports(hash_with, changes, same):
    assert (hash_with(changes) == hash_with({})) == same


def test_a_digest_ignores_the_order_of_keys_but_not_types():
    assert fingerprint.digest({"a": 1, "b": 2}) == fingerprint.digest({"b": 2, "a": 1})
    assert fingerprint.digest({"a": 1}) != fingerprint.digest({"a": "1"})


def test_a_file_is_hashed_by_content(tmp_path):
    (tmp_path / "file").write_bytes(b"abc")
    assert fingerprint.file_fingerprint(tmp_path / "file") == hashlib.sha256(b"abc").hexdigest()
