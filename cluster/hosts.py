"""Run raysl on a head and two workers that share only a network, and compare with a local run.

    python cluster/hosts.py [fit] [sweep] [predict] [embed] [cut] [auto] [auto-cut]

It needs root, util-linux, iproute2 and the `dev` extra, and embeds only with the `embed` extra.
Each host has a network namespace and a disk of its own. Their network has an S3 server and no
route out. Everything runs in one process namespace, which ends with this script.
"""

import importlib.util
import json
import logging
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

STORE, HEAD, *WORKERS, SPARE = (f"10.77.0.{number}" for number in (1, 2, 3, 4, 5))
NODE = "--object-store-memory 300000000 --disable-usage-stats --node-ip-address"
WORDS = [f"w{number}" for number in range(30)]
DATA = "--labeled labeled.csv --unlabeled s3://data/pool/ --target y --id id"
PARTS = ("fit", "sweep", "predict", "embed", "cut", "auto", "auto-cut")
FIT = f"fit {DATA} --method cobc --set estimator=tree --set pool_size=all --set max_iter=3"


def run(line, *prefix):
    done = subprocess.run([*prefix, *shlex.split(line)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{line}\nended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def start_host(address, folder, has_model):
    """The words that run a command on it. Its ``folder`` is an empty disk of its own."""
    apart = ["unshare", "--net", "--mount", "sh", "-c", "echo; exec sleep infinity"]
    holder = subprocess.Popen(apart, stdout=subprocess.PIPE)
    holder.stdout.readline()
    enter, link = ["nsenter", f"--target={holder.pid}", "--net", "--mount"], link_of(address)
    run(f"ip link add {link} type veth peer name eth0 netns {holder.pid}")
    run(f"ip link set {link} master switch up")
    for line in (
        f"mount -t tmpfs disk {folder}",
        f"touch {folder}/ray_bootstrap_config.yaml",  # or Ray asks cloud metadata addresses
        f"ip address add {address}/24 dev eth0",
        "ip link set lo up",
        "ip link set eth0 up",
        f"ip route add default via {STORE}",  # Ray finds its own address by a route
    ):
        run(line, *enter)
    if has_model:  # as an image would hold it
        run(f"cp -r {folder}/model /proc/{holder.pid}/root{folder}/")
    return enter


def link_of(address):
    return f"host{address.rpartition('.')[2]}"


def start_store(on_read):
    import boto3
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    store = DomainDispatcherApplication(create_backend_app)

    def answer(request, respond):
        if request["REQUEST_METHOD"] == "GET":
            on_read(request["REMOTE_ADDR"], request["PATH_INFO"])
        return store(request, respond)

    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server(STORE, 9000, answer, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    boto3.client("s3").create_bucket(Bucket="data")


def write_data():
    from raysl.io.locations import Location

    rng, y = np.random.default_rng(0), np.arange(160_100) % 3
    table = pd.DataFrame(rng.normal(size=(len(y), 6)) + 2 * np.eye(6)[y]).add_prefix("x")
    table = table.assign(id=np.arange(len(y)), y=np.array([*"abc"])[y])
    table[:100].to_csv("labeled.csv", index=False)
    for part in range(8):
        rows = table[100 + 20_000 * part :][:20_000].drop(columns="y")
        Location.of(f"s3://data/pool/{part}.parquet").write_bytes(rows.to_parquet(index=False))
    notes = pd.DataFrame({"note": [" ".join(rng.choice(WORDS, 6)) for _ in range(2500)]})
    Location.of("s3://data/notes.parquet").write_bytes(notes.to_parquet())
    return table[100:2100]


def write_model():
    """A tiny text model with random weights."""
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertModel(BertConfig(vocab_size=len(tokens), **TINY)).save_pretrained("model")
    BertTokenizer({token: at for at, token in enumerate(tokens)}).save_pretrained("model")


TINY = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}


def start_cluster(folder, has_model):
    from raysl.backends.options import CLUSTER_SETTINGS

    settings = json.dumps(CLUSTER_SETTINGS)
    head = f"--head --num-cpus 0 --dashboard-host {HEAD} --system-config '{settings}'"
    run(f"ray start {head} {NODE} {HEAD}", *start_host(HEAD, folder, has_model))
    for worker in WORKERS:
        start_worker(worker, folder, has_model)


def start_worker(address, folder, has_model):
    line = f"ray start --address {HEAD}:6379 --num-cpus 1 {NODE} {address}"
    run(line, *start_host(address, folder, has_model))


def cut_while_training(host, done):
    """Cut it off once one of its actors is inside a call, by the title that Ray then gives it."""
    while not done.wait(0.05):
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                is_training = "".join(process.cmdline()).startswith("ray::Trainer.train")
                if is_training and host in Path(f"/proc/{process.pid}/net/fib_trie").read_text():
                    run(f"ip link set {link_of(host)} down")
                    return done.set()


def both(line, name):
    """Run a command here into ``name``, and on the cluster into ``fetched-name``."""
    began = time.monotonic()
    # A run folder stays on the head's disk. Workers write parts to the store themselves.
    out = name if line.startswith("fit") else f"s3://data/{name}"
    run(f"raysl submit --remote-out --env RAYSL_CACHE -- {line} --out {out}")
    there = time.monotonic() - began
    job = run("raysl jobs").splitlines()[-1].split()[0]
    run(f"raysl fetch {job} --out fetched-{name}")
    run(f"raysl {line} --out {name} --backend local", "env", "RAYSL_CACHE=cache")
    print(
        f"{name}: {there:.0f} s on the cluster, {time.monotonic() - began:.0f} s in all", flush=True
    )
    return name, f"fetched-{name}"


def check(folder, parts):
    import raysl

    reads = []
    has_model = "embed" in parts and bool(importlib.util.find_spec("sentence_transformers"))
    cutting = threading.Event()

    def on_read(host, path):
        if cutting.is_set() and host == WORKERS[1] and path.startswith("/data/pool/"):
            reads.append(path)
            if len(reads) == 6:  # past the checks before the job, and inside its first pass
                run(f"ip link set {link_of(host)} down")

    for line in "link set lo up", "link add switch up type bridge":
        run(f"ip {line}")
    run(f"ip address add {STORE}/24 dev switch")
    start_store(on_read)
    rows = write_data()
    if has_model:
        write_model()
    start_cluster(folder, has_model)

    def same_models(runs):
        np.testing.assert_array_equal(*(raysl.load(folder).predict_proba(rows) for folder in runs))
        return json.loads(Path(runs[1], "summary.json").read_text())["backend"]["nodes"]

    if "fit" in parts or "predict" in parts:
        assert len(same_models(both(FIT, "fit"))) == 2
    if "sweep" in parts:
        same_models(both(f"sweep {DATA} --method em --trials 2 --parallel 2 --folds 2", "sweep"))
    if "predict" in parts:
        tables = both("predict fit s3://data/pool/", "predict")
        pd.testing.assert_frame_equal(*map(pd.read_parquet, tables))
    if has_model:
        outs = both(f"embed s3://data/notes.parquet --text note --embed {folder}/model", "embed")
        vectors = (np.stack(pd.read_parquet(out)["embedding"]) for out in outs)
        np.testing.assert_allclose(*vectors, atol=1e-5)
    elif "embed" in parts:
        print("embed: left out, since sentence-transformers is not installed")
    if "cut" in parts:
        cutting.set()
        same_models(both(FIT, "cut"))
        assert len(reads) >= 6
        start_worker(SPARE, folder, has_model)
    if "auto" in parts:
        assert len(same_models(both(f"fit {DATA}", "auto"))) == 2
    if "auto-cut" in parts:
        host, is_cut = SPARE if "cut" in parts else WORKERS[1], threading.Event()
        threading.Thread(target=cut_while_training, args=(host, is_cut), daemon=True).start()
        same_models(both(f"fit {DATA}", "auto-cut"))
        assert is_cut.is_set()
    print("Every result equals the local one.")


def main():
    parts = sys.argv[1:] or PARTS
    if not set(parts) <= set(PARTS):
        sys.exit(__doc__)
    if os.getpid() != 1:
        apart = "unshare --net --mount --pid --fork --kill-child --mount-proc".split()  # noqa: SIM905
        again = [sys.executable, os.path.abspath(__file__), *parts]
        sys.exit(subprocess.run([*apart, *again]).returncode)
    with tempfile.TemporaryDirectory(prefix="hosts", dir="/tmp") as folder:
        os.chdir(folder)
        os.environ.update(
            dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], folder),
            PATH=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            AWS_ACCESS_KEY_ID="test",
            AWS_SECRET_ACCESS_KEY="test",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
            AWS_ENDPOINT_URL=f"http://{STORE}:9000",
            HF_HUB_OFFLINE="1",
            RAY_API_SERVER_ADDRESS=f"http://{HEAD}:8265",
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="1",
            RAY_USAGE_STATS_ENABLED="0",
            RAY_USAGE_STATS_REPORT_URL="disabled",
            RAYSL_CACHE="s3://data/cache",
        )
        check(folder, parts)


if __name__ == "__main__":
    main()
