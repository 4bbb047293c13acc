"""Kill actors, workers, nodes and the driver at random, and check that no result changes.

    python cluster/soak.py [--kills 200] [--kills-a-run 25] [--minutes 60]

It runs two fits, a sweep and predict in turn on a practice cluster, on loopback. A command that
dies or gives up is started again with --resume, and each that ends must equal an undisturbed run.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, chdir, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import raysl
from raysl.backends.practice import PracticeCluster

DATA = (
    "--labeled labeled.csv --unlabeled pool --target y --id id --method cobc --set estimator=tree"
)
COMMANDS = {
    "auto": "fit --labeled labeled.csv --unlabeled pool --target y --id id",
    "fit": f"fit {DATA} --set pool_size=all --set max_iter=12",
    "sweep": f"sweep space.yaml {DATA} --set max_iter=6 --trials 16 --parallel 2 --folds 3",
    "predict": "predict fit-0 pool --probabilities --format csv",
}
VICTIMS = {"actor": 0.3, "worker": 0.5, "node": 0.1, "driver": 0.1}


def write_data():
    rng, y = np.random.default_rng(0), np.arange(800_100) % 3
    table = pd.DataFrame(rng.normal(size=(len(y), 6)) + 2 * np.eye(6)[y]).add_prefix("x")
    table = table.assign(id=np.arange(len(y)), y=y)
    table[:100].to_csv("labeled.csv", index=False)
    os.mkdir("pool")
    for part in range(8):
        table[100 + part :: 8].drop(columns="y").to_parquet(f"pool/{part}.parquet", index=False)
    with open("space.yaml", "w") as file:
        file.write("sweep: {space: {max_features: {low: 0.3, high: 0.9}}}")


def result(name, out):
    if name == "predict":
        return pd.concat(pd.read_csv(part) for part in sorted(Path(out).glob("*.csv"))).to_numpy()
    return raysl.load(out).predict_proba(pd.read_parquet("pool/0.parquet"))


class Killer:
    def __init__(self, cluster, seed):
        self.cluster, self.rng, self.counts = cluster, np.random.default_rng(seed), Counter()
        self.nodes = [cluster.add_worker(), cluster.add_worker()]

    def at_work(self):
        """This cluster's actors and task workers, by the titles that Ray gives them."""
        found = {"actor": [], "worker": []}
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, IndexError):
                title = process.cmdline()[0]
                # An agent would take its node along.
                if title.startswith("ray::") and not re.search("IDLE|Agent", title):
                    found["actor" if "Trainer" in title else "worker"].append(process)
        return found

    def strike(self, driver):
        """Only while the job has work on the cluster, so that every kill costs it something."""
        kind, found = self.rng.choice(list(VICTIMS), p=list(VICTIMS.values())), self.at_work()
        if not found.get(kind, found["actor"] + found["worker"]):
            return False
        if kind == "driver":
            driver.kill()
        elif kind == "node":
            self.cluster.kill_worker(self.nodes.pop(self.rng.integers(2)))
            self.nodes.append(self.cluster.add_worker())
        else:
            with suppress(psutil.Error):
                found[kind][self.rng.integers(len(found[kind]))].kill()
        self.counts[str(kind)] += 1
        return True


def disturbed(words, killer, most, deadline):
    """Run a command to its end. Returns how often it gave up by itself."""
    gave_up, in_a_row = 0, 0
    while True:
        with open("log", "w") as log:
            driver = subprocess.Popen([*words, "--resume"], stdout=log, stderr=log)
        before = killer.counts.total()
        while driver.poll() is None:
            if time.monotonic() > deadline:
                driver.kill()
                sys.exit(f"Out of time after {killer.counts.total()} kills.")
            struck = killer.counts.total() < most and killer.strike(driver)
            time.sleep(killer.rng.exponential(1.5) if struck else 0.1)
        if not driver.returncode:
            return gave_up
        gave_up += driver.returncode > 0
        in_a_row = in_a_row + 1 if killer.counts.total() == before else 0
        if driver.returncode > 0 and (in_a_row > 1 or "Traceback" in Path("log").read_text()):
            sys.exit(Path("log").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--kills-a-run", type=int, default=25)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args, cluster, began = parser.parse_args(), PracticeCluster(), time.monotonic()
    os.environ["RAY_AUTH_TOKEN"] = cluster.token
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        stack.callback(cluster.stop)
        write_data()
        lines = {k: [sys.executable, "-m", "raysl", *v.split(), "-q"] for k, v in COMMANDS.items()}
        for name, words in lines.items():
            local = [*words, "--out", f"{name}-0", "--backend", "local"]
            subprocess.run(local, check=True, stdout=subprocess.DEVNULL)
        killer, gave_up = Killer(cluster, args.seed), 0
        for number, name in enumerate(cycle(COMMANDS), 1):
            words = [*lines[name], "--out", f"{name}-{number}", "--address", cluster.address]
            most = min(args.kills, killer.counts.total() + args.kills_a_run)
            gave_up += disturbed(words, killer, most, began + 60 * args.minutes)
            np.testing.assert_array_equal(*(result(name, f"{name}-{n}") for n in (0, number)))
            print(f"{name} is unchanged after {killer.counts.total()} kills in all.", flush=True)
            if killer.counts.total() >= args.kills:
                break
    minutes = (time.monotonic() - began) / 60
    print(f"{number} runs in {minutes:.0f} minutes, all equal. Killed: {dict(killer.counts)}.")
    print(f"A run used up its retries and had to be resumed {gave_up} times.")


if __name__ == "__main__":
    main()
