"""Time CoBCRegressor on Friedman 1 against the literal algorithm, a peer, and itself on 1 CPU.

    python jobs/benchmarks/cobcreg.py [--run literal peer cpus] [--peers PEERS/bin/python]

The data is generated: 225 labeled rows, a pool of 2,025 and 750 test rows, scaled to [0, 1].
Each figure is the median over ``--repeats`` draws of it, after one fit that loads the kernels.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import literal_cobcreg
import numpy as np
from measured import print_table
from sklearn.datasets import make_friedman1
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

THESIS = {"n_centers": 20, "pool_size": 50, "growth": 1, "max_iter": 30}
SCALING = [(225, 20), (1000, 8)]  # labeled rows, and rounds that take about as long

SCALING_REPEATS = 7  # wall time drifts more than CPU time


def once(fit, seed, labeled=225, pool_rows=2025, clock=time.process_time):
    """The seconds and test RMSE of ``fit(X, y, pool, seed)``, which returns a predict."""
    X, y = make_friedman1(labeled + pool_rows + 750, n_features=5, random_state=seed)
    y = minmax_scale(y)
    with threadpool_limits(1):
        began = clock()
        predict = fit(X[:labeled], y[:labeled], X[labeled + 750 :], seed)
        seconds = clock() - began
    return seconds, rmse(y[labeled : labeled + 750], predict(X[labeled : labeled + 750]))


def timed(fit, repeats):
    return np.median([once(fit, seed) for seed in range(repeats)], axis=0).tolist()


def ours(backend="local", **params):
    import raysl  # the peers' environment runs this file too, and has no raysl

    def fit(X, y, pool, seed):
        model = raysl.CoBCRegressor(**params, backend=backend, random_state=seed)
        return model.fit(X, y, unlabeled=pool).predict

    return fit


def literal(X, y, pool, seed):
    networks = literal_cobcreg.fit(X, y, pool, seed)
    return lambda rows: np.mean([network.predict(rows) for network in networks], axis=0)


def coreg(**params):
    from LAMDA_SSL.Algorithm.Regression.CoReg import CoReg

    def fit(X, y, pool, seed):
        np.random.seed(seed)
        return CoReg(**params).fit(X, y, pool).predict

    return fit


def against(others, repeats, **further_fits):
    """Print raysl at the thesis's settings, then ``further_fits``, then ``others()``."""
    once(ours(**THESIS), 0)
    fits = {"the thesis's settings": ours(**THESIS), **further_fits}
    rows = {f"raysl, {name}": timed(fit, repeats) for name, fit in fits.items()} | others()
    print("| one thread | CPU s | test RMSE | times as long |\n| --- | --- | --- | --- |")
    for name, (seconds, error) in rows.items():
        ratio = seconds / rows["raysl, the thesis's settings"][0]
        print(f"| {name} | {seconds:.2f} | {error:.4f} | {ratio:.1f} |")
    print()


def from_peer(args):
    command = [args.peers, __file__, "--as-peer", "--repeats", str(args.repeats)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def unshared(labeled, rounds, seed):
    """The seconds of a fit in process, which needs nothing from any other."""
    fit = ours(**THESIS | {"pool_size": 5000, "max_iter": rounds})
    return once(fit, seed, labeled, 50_000, time.perf_counter)[0]


def ceiling(processes, case, seed):
    """The work of two such fits at once over that of one alone: what the second core is worth."""
    fit = partial(unshared, *case)
    alone = processes.submit(fit, seed).result()
    return sum(alone / seconds for seconds in processes.map(fit, [seed] * 2))


def on_cpus():
    import psutil
    from footprint import confine

    from raysl import RayOptions
    from raysl.backends.open import open_backend

    results, cores = defaultdict(list), sorted(os.sched_getaffinity(0))[:2]
    sides = [(1, 1), (1, 2), (2, 2)]  # Ray's CPUs, and the cores that it and the driver may use
    processes = ProcessPoolExecutor(2, get_context("spawn"), unshared, (225, 1, 0))
    ceilings = defaultdict(list)
    list(processes.map(time.sleep, [1, 1]))  # starts both
    # Taking turns spreads any drift in the machine's speed over all sides.
    for seed, (cpus, usable) in itertools.product(range(SCALING_REPEATS), sides):
        with open_backend(RayOptions(cpus=cpus)) as backend:
            confine(psutil.Process(), cores if usable == 2 else [cores[seed % 2]])
            for labeled, rounds in [(225, 2), *SCALING]:  # the first only warms the workers
                fit = ours(backend, **THESIS | {"pool_size": 5000, "max_iter": rounds})
                results[labeled, rounds, cpus, usable].append(
                    once(fit, seed, labeled, 50_000, time.perf_counter)
                )
        if cpus == 2:
            for case in SCALING:
                ceilings[case].append(ceiling(processes, case, seed))
    processes.shutdown()
    slower = [f"1 CPU on {where}, s (speed-up)" for where in ("one core", "two cores")]
    rows = []
    for case in SCALING:
        (*ones, two), errors = np.median([results[*case, *side] for side in sides], axis=1).T
        assert len(set(errors)) == 1
        times = [f"{one:.2f} ({one / two:.2f})" for one in ones]
        most = f"{np.median(ceilings[case]):.2f}"
        rows.append([f"{case[0]:,}", case[1], f"{two:.2f}", *times, most, f"{errors[0]:.4f}"])
    last = ["the machine's ceiling", "test RMSE of all"]
    print_table(["labeled rows", "rounds", "2 CPUs, s", *slower, *last], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = ["literal", "peer", "cpus"]
    parser.add_argument("--run", nargs="+", choices=parts, default=parts)
    parser.add_argument("--peers", help="the Python of an environment that has LAMDA-SSL")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", help="not needed here; every benchmark accepts it")
    parser.add_argument("--as-peer", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_peer:
        fits = {"defaults": coreg(), "30 rounds of 50": coreg(max_iters=30, pool_size=50)}
        print(
            json.dumps({f"LAMDA-SSL CoReg, {k}": timed(v, args.repeats) for k, v in fits.items()})
        )
        return
    if "literal" in args.run:
        against(lambda: {"literal NumPy, the same": timed(literal, args.repeats)}, args.repeats)
    if "peer" in args.run and not args.peers:
        print("LAMDA-SSL is left out, since --peers was not given.", file=sys.stderr)
    elif "peer" in args.run:
        against(lambda: from_peer(args), args.repeats, defaults=ours())
    if "cpus" in args.run:
        on_cpus()


if __name__ == "__main__":
    main()
