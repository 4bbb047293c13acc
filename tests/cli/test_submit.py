"""`raysl submit` and its companions, against a head and two workers on loopback."""

import json
import socket
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import yaml

import raysl
from raysl.backends import versions
from raysl.backends.ray.embedded import HAS_TOKENS
from raysl.cli.submission import bundle, runner
from raysl.cli.submission.command_line import CommandLine
from raysl.cli.submission.request import Request
from raysl.io.locations import Location


@pytest.fixture(scope="module")
def _jobs_cluster():
    from raysl.backends.practice import PracticeCluster

    cluster = PracticeCluster(jobs_port=0)
    try:
        cluster.workers = [cluster.add_worker(), cluster.add_worker()]
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(_jobs_cluster, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", _jobs_cluster.token)
    monkeypatch.setenv("RAY_API_SERVER_ADDRESS", _jobs_cluster.url)
    return _jobs_cluster


def write_job(folder, pool, **settings):
    """A job file with a space and a dollar in its path, whose labels .gitignore names."""
    path = folder / "my $HOME jobs" / "job $1.yaml"
    path.parent.mkdir()
    (folder / "labeled.csv").rename(path.parent / "labeled.csv")
    (path.parent / ".gitignore").write_text("*.csv\n")
    job = {"labeled": "labeled.csv", "unlabeled": pool, "target": "digit", "id": "id"}
    params = {"estimator": "tree", "n_estimators": 4, "pool_size": 30, "growth": 1}
    params["max_iter"] = settings.pop("max_iter")
    path.write_text(yaml.safe_dump(job | {"method": "cobc", "params": params} | settings))
    return path


def upload_pool(s3, digits):
    pool = s3.folder() / "pool.parquet"
    pool.upload(digits / "pool.parquet")
    return pool


def assert_same_model(first, second, digits):
    rows = pq.read_table(digits / "pool.parquet")
    models = [raysl.load((Location.of(run) / "model.raysl").uri) for run in (first, second)]
    np.testing.assert_array_equal(*(model.predict_proba(rows) for model in models))


def nodes_used(run):
    return set(json.loads((run / "summary.json").read_bytes())["backend"]["nodes"])


@contextmanager
def slow_checkpoints():
    """Makes rounds last long enough to be stopped, however fast the machine."""
    from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Server

    answer = Server.__call__

    def slowly(server, request, respond):
        time.sleep(0.5 * (request["REQUEST_METHOD"] == "PUT" and "checkp" in request["PATH_INFO"]))
        return answer(server, request, respond)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "__call__", slowly)
        yield


def test_a_stopped_fit_resumes_and_gives_the_local_model(cli, cluster, s3, digits):
    job, run = write_job(digits, upload_pool(s3, digits).uri, max_iter=12), s3.folder()
    command = ("--", "fit", job, "--out", run.uri)
    with slow_checkpoints():
        name = cli("submit", "--no-wait", *command).out.strip()
        while "round 1/" not in (log := cli("logs", name).out):
            assert cli("status", name).out.strip() in ("PENDING", "RUNNING"), log
            time.sleep(0.3)
        command_lines = [p.info["cmdline"] or [] for p in psutil.process_iter(["cmdline"])]
        assert cli("stop", name).out == cli("status", name).out == "STOPPED\n"
    assert not (run / "summary.json").exists()
    stopped = cli("logs", "--follow", name, status=1)
    assert "What was finished is kept" in stopped.out  # so it ended by itself, not by SIGKILL
    assert "again to resume" in stopped.err

    resumed = cli("submit", *command)
    assert "Resuming after round" in resumed.out
    cli("fit", job, "--out", "local", "--backend", "local")
    assert_same_model(run, "local", digits)
    assert nodes_used(run) == set(cluster.workers)
    recorded = yaml.safe_load((run / "job.yaml").read_bytes())
    assert recorded["labeled"] == str(job.parent / "labeled.csv")

    written = [file.read_bytes().decode("latin-1") for file, _ in run.entries()]
    logs = [f.read_text("latin-1") for f in Path(cluster.folder).glob("session_2*/logs/**/*.*")]
    shown = [stopped.out, resumed.out, resumed.err, *map(" ".join, command_lines)]
    assert logs
    assert not [t for t in written + logs + shown if s3.secret in t or cluster.token in t]


@pytest.mark.slow
def test_a_sweep_with_credentials_from_the_environment(cli, cluster, s3, digits, monkeypatch):
    sweep = {"trials": 4, "parallel": 4, "space": {"max_features": {"low": 0.3, "high": 0.9}}}
    pool, run = upload_pool(s3, digits), s3.folder()
    job = write_job(digits, str(pool), max_iter=2, sweep=sweep, evaluate={"folds": 2})
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    cli("submit", *(f"--env={name}" for name in s3.env), "--", "sweep", job, "--out", str(run))
    cli("sweep", job, "--unlabeled", pool.uri, "--out", "local", "--backend", "local")
    assert_same_model(run, "local", digits)
    assert nodes_used(run) == set(cluster.workers)


@pytest.mark.slow
def test_a_pool_that_one_node_cannot_read(cli, cluster, s3, digits, monkeypatch):
    """The job's exit status and message reach the user, and nothing is written."""
    pool, run = upload_pool(s3, digits), s3.folder()
    job = write_job(digits, str(pool), max_iter=1)
    with socket.create_server(("127.0.0.1", 0)) as closed:
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
    cut_off = cluster.add_worker(environment={"AWS_ENDPOINT_URL_S3": nowhere})
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    try:
        flags = [f"--env={name}" for name in s3.env]
        done = cli("submit", *flags, "--", "fit", job, "--out", run.uri, status=2)
    finally:
        cluster.kill_worker(cut_off)
    assert f"(node {cut_off[:8]}) cannot read the pool" in done.out
    assert not run.entries()


@pytest.mark.slow
def test_jobs_lists_a_job_and_fetch_brings_its_run(cli, cluster, digits):
    fit = "fit", "--labeled", "labeled.csv", "--target", "digit", "--id", "id", "--method", "em"
    done = cli("submit", "--remote-out", "--", *fit, "--out", "there")
    name, state, *_, out = cli("jobs").out.splitlines()[-1].split()
    assert name in done.err and (state, out) == ("SUCCEEDED", str(digits / "there"))
    cli("fetch", name, "--out", "here")
    files = [
        {f.name: f.read_bytes() for f in Path(folder).iterdir()} for folder in ("here", "there")
    ]
    assert files[0] == files[1] and "model.raysl" in files[0]
    assert json.loads(cli("fetch", name, "--out", "here", "--json").out)["already_done"]
    Path("here/report.html").write_text("mine")
    assert "--overwrite" in cli("fetch", name, "--out", "here", status=2).err
    assert Path("here/report.html").read_text() == "mine"
    assert cli("jobs").out.splitlines()[-1].startswith(name)

    # With --trust, only the cluster checks the job.
    failed = cli("submit", "--", *fit, "--trust", "--test", "pool.parquet", "--out", "no", status=2)
    assert f" {digits / 'pool.parquet'}" in failed.out


@pytest.mark.slow
def test_json_and_a_resubmitted_command(cli, cluster, digits):
    def run(*words, status=0):
        return json.loads(cli(*words, status=status).out)

    fit = "fit --labeled labeled.csv --target digit --id id --method em --out run"
    cli(*fit.split())
    calibrate = [
        "calibrate",
        "run",
        "test.csv",
        "--checked",
        "test.csv",
        "--coverage",
        "0.9",
        "--out",
        "sure",
    ]
    first, again = (
        run("submit", "--", *calibrate, "--json"),
        run("submit", "--json", "--", *calibrate),
    )
    assert (first["state"], first["written"]) == ("SUCCEEDED", [str(digits / "sure")])
    assert again["already_done"] and again["promise"] == first["promise"]
    job = again["job"]
    assert run("jobs", "--json")["jobs"][-1]["job"] == job
    assert run("status", job, "--json")["result"]["promise"]["covers"]
    assert run("logs", job, "--json")["log"] == run("logs", "-f", job, "--json")["log"]
    assert run("stop", job, "--json")["already_done"]
    assert "has no job" in run("status", "other", "--json", status=2)["error"]


@pytest.mark.skipif(not HAS_TOKENS, reason="this Ray has no tokens")
def test_a_wrong_or_missing_token(cli, cluster, digits, monkeypatch):
    command = (
        "submit",
        "--",
        "fit",
        "--labeled",
        "labeled.csv",
        "--target",
        "digit",
        "--out",
        "run",
    )
    assert "has no job 'other'" in cli("status", "other", status=2).err
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-the-token")
    refusal = cli(*command, status=2).err
    assert "refused the token" in refusal
    assert "not-the-token" not in refusal
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("HOME", str(digits))
    assert "needs a token" in cli(*command, status=2).err
    assert not list(digits.glob(".ray*"))  # neither a token nor the probe beside --out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-- fit --labeled labeled.csv --target digit --out run", "No Ray dashboard answers"),
        ("-- fitt", "Did you mean 'fit'"),
        ("-- fit --labeled labeled.csv --target digitt --out run", "Did you mean 'digit'"),
        ("-- fit --labeled absent.csv --out run", "absent.csv does not exist"),
        ("-- fit --labeled labeled.csv --unlabeled big.csv --out run", "too large to upload"),
        ("--env KEY=secret -- methods", "Export KEY"),
        ("--wheels absent -- methods", "no wheels"),
    ],
)
def test_refusals_before_anything_is_sent(cli, digits, words, message):
    with open("big.csv", "wb") as file:
        file.truncate(2**27)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert message in cli("submit", "--address", address, *words.split(), status=2).err


def packed(*words):
    job = bundle.Bundle(Request(versions.installed(), False, {}), print)
    job.add_command(CommandLine.parse(list(words)), remote_out=False)
    return job


def test_arguments_arrive_as_they_are(digits):
    odd = ["a b", "$(touch x)", "'\";&|*", "--out", "é\n"]
    drops = [word for name in odd for word in ("--drop", name)]
    job = packed("fit", "--labeled", "labeled.csv", "--out", "run", "--missing-label=", *drops)
    job.write("job.zip")
    request = json.loads(zipfile.ZipFile("job.zip").read("request.json"))
    arrived = CommandLine.parse(request["arguments"]).values
    assert (list(arrived["drop"]), arrived["missing_label"]) == (odd, "")
    assert arrived["labeled"][0] in zipfile.ZipFile("job.zip").namelist()
    assert (arrived["out"], arrived["resume"]) == (str(digits / "run"), True)


def test_a_cluster_that_does_not_share_the_disk(digits, monkeypatch):
    monkeypatch.setattr(bundle, "UPLOAD_BYTES", 10)
    job = packed("fit", "--labeled", str(digits / "labeled.csv"), "--out", "runs/first")
    assert runner.problem(job.request) is None
    job.remove_probe()
    assert "would be left on its head node" in runner.problem(job.request)
    (digits / "labeled.csv").unlink()
    assert "too large to upload" in runner.problem(job.request)


def test_install_adds_a_models_runtime_only_where_a_job_embeds(digits):
    def names(*words, wheels=None):
        job = packed(*words)
        job.remove_probe()
        return {line.partition("==")[0] for line in job.requirements(wheels)}

    fit = "fit", "--labeled", "labeled.csv", "--out", "run"
    assert names(*fit) & {"openpyxl", "onnxruntime", "torch"} == {"openpyxl"}
    assert "onnxruntime" in names(*fit, "--embed", "a/b")
    (digits / "wheels").mkdir()
    (digits / "wheels/psycopg2_binary-2.9-py3-none-any.whl").touch()
    assert names(*fit, wheels="wheels") & {"openpyxl", "psycopg2-binary"} == {"psycopg2-binary"}


def test_versions_that_differ():
    ours = versions.installed()
    request = Request(ours | {"numpy": "1.0", "rich": "1.0"}, False, {})
    assert f"has numpy {ours['numpy']} instead of 1.0. Pass --install" in runner.problem(request)
    request.any_versions = True
    assert runner.problem(request) is None
    request.versions["absent"] = "1.0"
    assert "has no absent" in runner.problem(request)
