import hashlib

import pytest
import yaml

from drugrx import code_hash, fingerprint

FILES = {
    "mine/__init__.py": "",
    "mine/model.py": "def fit():\n    from .parts import loss\n    return loss.SCALE\n",
    "mine/parts/__init__.py": "",
    "mine/parts/loss.py": "import json\nimport mine.constants\nSCALE = 2\n",
    "mine/constants.py": "from helpers.scale import RATE\nimport yaml\n",
    "mine/unused.py": "X = 1\n",
    "helpers/__init__.py": "",
    "helpers/scale.py": "import importlib\nRATE = importlib.import_module('rates').RATE\n",
    "rates.py": "RATE = 0.1\n",
}


@pytest.fixture
def code_with(tmp_path_factory, monkeypatch):
    def code_with(changes):
        folder = tmp_path_factory.mktemp("desk")
        for name, text in (FILES | changes).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        monkeypatch.syspath_prepend(folder)
        code_hash._roots.cache_clear()
        return code_hash.code_of.__wrapped__("mine.model")

    yield code_with
    code_hash._roots.cache_clear()


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"rates.py": '"""Rates."""\n\nRATE = (0.1)  # per step\n'}, True),
        ({"mine/unused.py": "X = 2\n"}, True),
        ({"rates.py": "RATE = 0.2\n"}, False),
        ({"helpers/__init__.py": "import json\njson.RATE = 2\n"}, False),
        ({"mine/parts/loss.py": FILES["mine/parts/loss.py"].replace("2", "3")}, False),
    ],
)
def test_code_is_hashed_by_what_it_does_and_imports(code_with, changes, same):
    assert (code_with(changes).fingerprint == code_with({}).fingerprint) == same


def test_own_packages_count_by_content_and_a_library_by_its_version(code_with):
    code = code_with({})
    assert code.packages == {"mine", "helpers", "rates"}
    assert code.libraries == {"yaml": [yaml.__version__.rpartition(".")[0]]}


def test_a_digest_ignores_the_order_of_keys_but_not_types():
    assert fingerprint.digest({"a": 1, "b": 2}) == fingerprint.digest({"b": 2, "a": 1})
    assert fingerprint.digest({"a": 1}) != fingerprint.digest({"a": "1"})


def test_a_file_is_hashed_by_content(tmp_path):
    (tmp_path / "file").write_bytes(b"abc")
    assert fingerprint.file_fingerprint(tmp_path / "file") == hashlib.sha256(b"abc").hexdigest()
