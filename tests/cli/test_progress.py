"""The stage and the time left, in a job's lines and in `raysl status`."""

from types import SimpleNamespace

import pytest
from ray.job_submission import JobDetails, JobStatus

from raysl.cli import progress, status


def test_the_time_left_follows_the_pace_since_a_resume(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    display = progress.Display()
    for now[0], done in (100, 20), (130, 21), (700, 40):
        display.advance("trial", done, 40, "best 0.9")
    assert capsys.readouterr().err.splitlines() == [
        "trial 20/40: best 0.9",
        "trial 21/40: best 0.9 (about 9.5 min left)",
        "trial 40/40: best 0.9",
    ]


@pytest.mark.parametrize(
    ("log", "told"),
    [
        ("Pool: 800 rows.\n", ""),
        ("round 0/3: trained on the labels alone\n", "Stage: round 0/3.\n"),
        (
            "rows 1/9\ntrial 2/40: a (b) (about 3.0 h left)\nNote: x\n",
            "Stage: trial 2/40, about 3.0 h left.\n",
        ),
    ],
)
def test_status_tells_the_stage_on_standard_error(cli, monkeypatch, log, told):
    info = JobDetails(
        type="SUBMISSION", submission_id="job", status=JobStatus.RUNNING, entrypoint=""
    )
    jobs = SimpleNamespace(info=lambda _: info, logs=lambda _: log)
    monkeypatch.setattr(status, "connect", lambda _: jobs)
    done = cli("status", "job")
    assert (done.out, done.err) == ("RUNNING\n", told)
