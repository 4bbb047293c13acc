import os
import signal
from dataclasses import dataclass

import pytest
from click.testing import CliRunner

from raysl.cli.main import program
from raysl.testing import counting_rounds
from tests.fixtures.tables import write_digits

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

pytest_plugins = ["tests.fixtures.ray", "tests.fixtures.s3"]

# A run in the background inherits an ignored SIGINT, and would pass it on to the Ctrl-C tests.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    if {"ray_backend", "ray_cluster"} & set(item.fixturenames):
        item.add_marker("ray")
    if "s3" in item.fixturenames:
        item.add_marker("s3")


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def auto_stays_in_process(request, monkeypatch):
    """Otherwise where a test runs would depend on whether an earlier one has started Ray."""
    if "backends" not in request.path.parts:
        monkeypatch.setattr("raysl.backends.open.START_SECONDS", float("inf"))


@pytest.fixture(autouse=True, scope="session")
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAYSL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def cli():
    """Runs ``raysl`` in this process, and checks its exit status: ``cli("fit", ..., status=2)``."""

    def run(*arguments, status=0):
        done = CliRunner().invoke(program, list(map(str, arguments)), catch_exceptions=False)
        assert status is None or done.exit_code == status, done.output
        return Result(done.exit_code, done.stdout, done.stderr)

    return run


@pytest.fixture
def rounds_run():
    """The rounds that fits with a checkpoint have run in this process. 0 is the labels alone."""
    with counting_rounds() as rounds:
        yield rounds


@pytest.fixture
def digits(tmp_path, monkeypatch):
    """Works in a folder that holds labeled.csv, pool.parquet and test.csv."""
    write_digits(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
