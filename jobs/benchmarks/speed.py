"""Run the speed benchmarks one after another, and write their tables into the docs.

    python jobs/benchmarks/speed.py --data FOLDER --peers PEERS/bin/python [--only scan ...]

FOLDER receives generated pools, and results that an interrupted run need not measure again:
delete its *.jsonl to start afresh. docs/benchmarks/README.md says how to install the peers.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from render import store

HERE = Path(__file__).resolve().parent


def commands(data, peers):
    """For each table, what to run. The last command prints it."""
    ours, large = sys.executable, ["large_pools.py", "--cache", data / "large.jsonl", "--run"]
    return {
        "cobcreg": [[ours, "cobcreg.py", "--peers", peers, "--run", "literal", "peer"]],
        "second-cpu": [[ours, "cobcreg.py", "--run", "cpus"]],
        "large-pools": [[peers, *large, "sslearn"], [ours, *large, "matched", "defaults"]],
        "scan": [[ours, "scan.py", "--data", data]],
        "ray-data": [[ours, "ray_data.py", "--data", data]],
        "driver": [[ours, "driver.py", "--data", data]],
        "overhead": [[ours, "overhead.py", "--data", data]],
        "startup": [[ours, "startup.py"]],
        "whole-pool-scale": [[ours, "whole_pool_scale.py", "--data", data]],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    parser.add_argument("--only", nargs="+", choices=commands(HERE, ""))
    options = parser.parse_args()
    options.data.mkdir(parents=True, exist_ok=True)
    for name, runs in commands(options.data.resolve(), options.peers.absolute()).items():
        if name in (options.only or [name]):
            for command in runs:
                table = subprocess.check_output(list(map(str, command)), cwd=HERE, text=True)
            store({name: table})
            print(table, flush=True)


if __name__ == "__main__":
    main()
