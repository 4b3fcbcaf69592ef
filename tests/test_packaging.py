"""Installed outside the checkout, with no extras."""

import os
import subprocess
import sys

import pytest
from benches import ROOT

COMMANDS = (
    "run",
    "init --list",
    "schema",
    "devices",
    "init paper-bench --out bench.yaml",
    "check bench.yaml",
    "export bench.yaml --out frames",
    "replay bench.yaml frames/camera --out replayed",
    "init song --out song.yaml",
    "design song.yaml --out best.yaml",
    "init two-dots --out dots.yaml",
    "budget dots.yaml --out budget",
    "init sweep-noise --out sweep.yaml",
    "sweep sweep.yaml --out swept --set sweep.trials=2",
    "tonemap frames/camera/0000.png eight.png",
    "segment frames/camera/0000.png found",
    "reproduce palm --out palm --trials 20",
)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_every_command_works(tmp_path, origin):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    assert run(sys.executable, "-m", "venv", "venv").returncode == 0
    scripts = tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    source = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        assert run(scripts / "pip", "wheel", "--no-deps", ROOT).returncode == 0
        (source,) = tmp_path.glob("*.whl")
    assert (done := run(scripts / "pip", "install", source)).returncode == 0, done.stderr
    for command in COMMANDS:
        done = run(scripts / "jtc-sim", *command.split())
        assert (done.returncode, done.stderr) == (0, ""), command
    assert '".[lab]"' in run(scripts / "jtc-sim", "lab").stderr
    assets = (
        "from importlib.resources import files; "
        "print(files('jtc_sim.lab').joinpath('page.css').is_file())"
    )
    assert run(scripts / "python", "-c", assets).stdout.strip() == "True"
