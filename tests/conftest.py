import contextlib
import io
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from jtc_sim.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run jtc-sim in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stop,
        ):
            main([str(argument) for argument in arguments])
        return Ran(stop.value.code, out.getvalue(), err.getvalue())

    return run
