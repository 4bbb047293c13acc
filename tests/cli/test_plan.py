"""`raysl plan`, and the same checks in `raysl submit`."""

import json
import socket

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raysl.backends import open as opening
from raysl.workflows.plan import fits, jobs
from raysl.workflows.plan.cost import Cost, Curve
from raysl.workflows.plan.samples import Head, Sampled

DATA = "--labeled labeled.csv --unlabeled pool.parquet --target digit --id id --out run"
QUICK = "--method cobc --set estimator=tree --set n_estimators=2 --set max_iter=2"


@pytest.fixture(autouse=True)
def _in_process_only(monkeypatch):
    choose = opening._choose

    def only_local(choice, seconds):
        assert choice == "local" or hasattr(choice, "scan")
        return choose(choice, seconds)

    monkeypatch.setattr(opening, "_choose", only_local)


@pytest.fixture(autouse=True)
def _short_trials(monkeypatch):
    monkeypatch.setattr(jobs, "SECONDS", 0.2)
    monkeypatch.setattr(jobs, "POINTS", 1)


def planned(cli, words):
    plan = json.loads(cli("plan", "--json", "--", *words.split()).out)
    assert 0 < plan["cpu_seconds"] <= plan["cpu_seconds_at_most"]
    assert plan["peak_mb"] > 0 and plan["useful_cpus"] >= 1
    return plan


@pytest.mark.parametrize(
    "words",
    [
        f"fit {DATA} {QUICK} --test test.csv --backend ray --cpus 4",
        f"evaluate {DATA} {QUICK} --labeled-fraction 0.5",
        f"evaluate {DATA} --method qbc --set max_iter=2 --labeled-fraction 0.5",
        f"sweep {DATA} --set n_estimators=3 --set max_iter=1",
        f"sweep {DATA} {QUICK} --space growth=[1,2]",
    ],
)
def test_a_plan_writes_nothing_and_starts_no_ray(cli, digits, words):
    before = sorted(digits.iterdir())
    assert planned(cli, words)["command"] == words.split()[0]
    assert sorted(digits.iterdir()) == before


def test_a_large_pool_is_sampled_and_has_a_bound(cli, digits, monkeypatch):
    pool = pq.read_table("pool.parquet")
    pq.write_table(pa.concat_tables([pool] * 400), "pool.parquet", row_group_size=8_000)
    monkeypatch.setenv("RAYSL_CACHE", str(digits / "cache"))
    monkeypatch.setattr("raysl.engine.context.CACHED_ROWS", 0)
    plan = planned(cli, f"fit {DATA} --set n_estimators=3")
    assert plan["cpu_seconds_at_most"] > plan["cpu_seconds"]
    assert "only while that helps" in plan["notes"][0]
    assert not list(digits.glob("cache/graphs/*"))


def test_many_labels_and_a_pool_in_the_same_file(cli, digits, monkeypatch):
    monkeypatch.setattr(fits, "LABELS", 60)
    rows = [
        line.rpartition(",")[0] + ",\n" for line in (digits / "test.csv").read_text().splitlines()
    ]
    with open("labeled.csv", "a") as file:
        file.writelines(rows[1:])
    planned(cli, f"fit --labeled labeled.csv --target digit --id id --out run {QUICK}")


def test_predict_and_outputs_that_are_taken(cli, digits):
    fit, predict = f"fit {DATA} {QUICK} --backend local", "predict run pool.parquet --out p.csv"
    cli(*fit.split())
    assert cli("plan", *predict.split()).out.startswith("CPU time: about ")
    assert not list(digits.glob("*p.csv*"))
    (digits / "p.csv").touch()
    for words in fit.split(), [*predict.split(), "--backend", "local"]:
        assert cli("plan", "--", *words, status=2).err == cli(*words, status=2).err
    planned(cli, f"{predict} --overwrite")


@pytest.mark.parametrize(
    "words",
    [
        f"fit {DATA} --method cobcc",
        f"fit {DATA} --set max_itr=2",
        f"fit {DATA} --metric acuracy",
        f"fit {DATA} --drop pixel",
        f"evaluate {DATA} --method em --method cobcc",
        f"sweep {DATA} --method cobc --space growht=[1,2]",
        "predict labeled.csv pool.parquet --out p.csv",
        "embed pool.parquet --out vectors",
    ],
)
def test_plan_and_submit_refuse_what_the_command_does(cli, digits, words):
    words = [*words.split(), "--backend", "local", "-q"]
    refusal = cli(*words, status=2).err
    done = cli("plan", "--json", "--", *words, status=2)
    assert done.err == refusal == f"Error: {json.loads(done.out)['error']}\n"
    assert submitted(cli, *words) == refusal
    assert not list(digits.glob(".raysl-probe*"))


def submitted(cli, *words):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unused.getsockname()[1]}"
        return cli("submit", "--no-wait", "--address", address, "--", *words, status=2).err


def test_submit_checks_names_where_only_the_cluster_has_the_rows(cli, digits):
    fit = "fit", "--labeled", digits / "elsewhere.csv", "--target", "y", "--out", "run"
    assert "No Ray dashboard answers" in submitted(cli, *fit)
    assert "Did you mean 'cobc'" in submitted(cli, *fit, "--method", "cobcc")
    assert "Did you mean 'max_iter'" in submitted(cli, *fit, "--set", "max_itr=2")


def test_other_commands_have_no_plan(cli):
    assert "not a command to plan" in cli("plan", "--", "methods", status=2).err


def test_a_curve_keeps_the_fixed_part_and_is_never_flat():
    assert Curve([(100, Cost(2)), (400, Cost(5))]).at(1_000).work == pytest.approx(11)
    assert Curve([(100, Cost(2)), (400, Cost(2))]).at(40_000).work > 20


def test_a_part_comes_from_every_head():
    heads = tuple(Head(pa.table({"x": [value] * 100})) for value in range(3))
    assert [shard.n_rows for shard in Sampled(heads=heads).part(30).shards] == [10] * 3
