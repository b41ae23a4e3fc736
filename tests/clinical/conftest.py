import shutil
import sys

import pytest

from drugrx import cli
from drugrx.clinical import Advisor
from tests.clinical.hospital import save, simulate, train_on


@pytest.fixture(scope="session")
def moved_run(tmp_path_factory):
    """A deployed run whose training data and results folder are gone."""
    home, elsewhere = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("elsewhere") / "run"
    (home / "pairs.csv").write_text("Drug_A,Drug_B\nfurosemide,digoxin\nheparin,aspirin\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRUGRX_RESULTS", str(home / "results"))
        interactions = f"knowledge.interactions={home / 'pairs.csv'}"
        shutil.move(train_on(home, simulate(3000, 0), "sweep=deploy", interactions), elsewhere)
    shutil.rmtree(home)
    return elsewhere


@pytest.fixture(scope="session")
def advisor(moved_run):
    return Advisor(moved_run)


@pytest.fixture(scope="session")
def newcomers(tmp_path_factory):
    """Tables of patients whom no run has seen, and their files."""
    tables = simulate(3000, 1)
    return tables, save(tmp_path_factory.mktemp("new"), **tables)


@pytest.fixture
def drugrx(monkeypatch, capfd):
    """Run a command, and give its exit code or message, its output and its notices."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["drugrx", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capfd.readouterr()

    return run
