"""The package as a user installs it, away from the checkout. Dependencies are borrowed."""

import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.wheel


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_drugrx_launches_a_named_sweep_and_reports(source, tmp_path, results):
    def run(*command):
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    pip, python = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "env/bin/python"
    venv.create(tmp_path / "env")
    wanted = f"git+file://{ROOT}"
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
        (wanted,) = tmp_path.glob("dist/*.whl")
    run(*pip, "--python", python, "install", "--no-deps", wanted)
    # A folder named in a .pth file has its own .pth files ignored, the checkout's among them.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert run(python, "-c", "import drugrx; print(drugrx.__file__)").startswith(str(packages))

    small = ["dataset=synthetic", "dataset.cases=300", "seed=0"]
    assert "2 run now" in run(python, "-m", "drugrx.launch", "-m", "sweep=table01", *small)
    run(tmp_path / "env/bin/drugrx", "report")
    assert "missing" not in (results / "report/table01.md").read_text()
    assert (results / "report/index.html").stat().st_size > 10_000
