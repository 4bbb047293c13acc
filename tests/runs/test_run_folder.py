import json
import subprocess
import sys
import time

import numpy as np
import pytest

from raysl import InputError, RunError
from raysl.io.locations import Location
from raysl.runs import locks
from raysl.runs.run_folder import LOCK, MARKER, RunFolder


@pytest.fixture(autouse=True)
def short_leases(monkeypatch):
    monkeypatch.setattr(locks, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3.0)


@pytest.fixture(params=["disk", "s3"])
def out(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("s3").folder()
    return Location.of(tmp_path / "runs" / "first")


def names(folder):
    return {file.name for file, _ in folder.entries()} - {MARKER, LOCK}


def history(folder):
    return list(map(json.loads, (folder / "history.jsonl").read_bytes().splitlines()))


def test_a_run_is_never_overwritten_unasked_and_other_files_never(out):
    (out / "trials.csv").write_bytes(b"mine")
    with RunFolder.open(out, resume=True) as run:
        assert not run.resumed
        run.write_text("job.yaml", "a")
        run.write_json("extra.json", {"n": np.int64(1), "loss": np.array([np.nan])})
    assert json.loads((out / "extra.json").read_bytes()) == {"n": 1, "loss": [None]}
    with pytest.raises(InputError, match="already holds a run"), RunFolder.open(out):
        pass
    with (
        pytest.raises(InputError, match="raysl fit"),
        RunFolder.open(out, resume=True, kind="sweep"),
    ):
        pass
    with RunFolder.open(out, resume=True) as run:
        assert run.resumed
    assert names(out) == {"trials.csv", "job.yaml", "extra.json"}
    with RunFolder.open(out, overwrite=True):
        assert names(out) == {"trials.csv"}


def test_a_users_own_job_file_is_not_replaced(out):
    (out / "job.yaml").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"job\.yaml exists"), RunFolder.open(out, resume=True):
        pass
    assert (out / "job.yaml").read_bytes() == b"mine"


def test_a_run_that_wrote_nothing_does_not_block_the_next(out):
    for _ in range(2):
        with RunFolder.open(out) as run:
            assert not run.resumed


def test_history_and_mirrors_survive_a_stop(out):
    with pytest.raises(KeyboardInterrupt), RunFolder.open(out) as run:
        run.start_history()
        run.mirror("journal.log").write_text("one\n")
        for number in range(3):
            run.append_history({"round": number})
        raise KeyboardInterrupt
    assert history(out) == [{"round": 0}, {"round": 1}, {"round": 2}]
    with RunFolder.open(out, resume=True) as run:
        run.start_history([{"round": 0}])
        run.append_history({"round": 7})
        assert run.mirror("journal.log").read_text() == "one\n"
    assert history(out) == [{"round": 0}, {"round": 7}]


def test_one_writer_at_a_time(out, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 18.0)  # a holder that stalls this long loses it
    with RunFolder.open(out) as run:
        run.write_text("job.yaml", "a")
        with (
            pytest.raises(InputError, match="in use by another run"),
            RunFolder.open(out, overwrite=True),
        ):
            pass
        run.write_text("summary.json", "{}")
    assert names(out) == {"job.yaml", "summary.json"}
    assert not (out / LOCK).exists()


def test_a_killed_writer_does_not_block_the_next(out, monkeypatch):
    script = (
        "import os, sys; from raysl.runs.run_folder import RunFolder\n"
        "with RunFolder.open(sys.argv[1]) as run, (run / 'model.raysl').writing():\n"
        "    os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, out.uri]).returncode == -9
    assert (out / LOCK).exists()
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3600.0)  # so that waiting it out cannot pass
    with RunFolder.open(out, resume=True):
        assert names(out) == set()


def test_the_lease_of_a_lost_machine_expires_whatever_its_clock_said(s3, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.5)
    out = s3.folder()
    lease = {"owner": "x", "host": "gone", "pid": 1, "expires": time.time() + 86_400}
    (out / LOCK).write_bytes(json.dumps(lease).encode())
    with RunFolder.open(out):
        assert json.loads((out / LOCK).read_bytes())["owner"] != "x"


def test_a_writer_whose_lease_was_taken_stops(s3, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.6)
    out = s3.folder()
    with pytest.raises(RunError, match="taken over"), RunFolder.open(out) as run:
        with run._lock._renewing:  # as if this process had stalled
            (out / LOCK).write_bytes(b'{"owner": "next"}')
            time.sleep(0.6)
        run.write_text("job.yaml", "late")
    assert names(out) == set()
    assert (out / LOCK).read_bytes() == b'{"owner": "next"}'


def test_a_copy_without_the_hidden_files_resumes(tmp_path):
    (tmp_path / "checkpoint.raysl").touch()
    with RunFolder.open(tmp_path, resume=True) as run:
        assert run.resumed


def test_a_newer_or_damaged_marker_is_refused(tmp_path):
    out = tmp_path
    for text, problem in [('{"format": 2}', "Upgrade raysl"), ("[", "damaged")]:
        (out / MARKER).write_text(text)
        with pytest.raises(InputError, match=problem), RunFolder.open(out, resume=True):
            pass
