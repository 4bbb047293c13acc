"""Wrote `samples/f2e63d8`, with the package of that commit first on the path:

    PYTHONPATH=OLD_CHECKOUT:. python -P -m tests.release.make

The samples stand for what users have on their disks. Never write them with later code. For a new
release, adapt this file and add a folder.
"""

import inspect
import itertools
import json
import os
import pickle
import shutil
import warnings
from pathlib import Path
from unittest.mock import patch

import joblib
import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import raysl
from raysl.cli.main import program
from raysl.engine.loop import Control
from raysl.methods import registry
from raysl.methods.setup.training import prepare
from raysl.runs.run_folder import RunFolder
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.predict.run import PredictShard
from tests.release import cases
from tests.release.cases import COMMANDS, MODELS, TEXT_COMMANDS, numbers, output, rows

SAMPLES = cases.SAMPLES / "f2e63d8"

# Ctrl-C arrives at this call of this function.
STOPS = {
    "fit": (RunFolder, "append_history", 2),
    "evaluate": (FoldCache, "put", 7),
    "sweep": (FoldCache, "put", 6),
    "predict": (PredictShard, "__call__", 3),
    "auto-fit": (RunFolder, "append_history", 2),
    "em-fit": (RunFolder, "append_history", 2),
    "auto-evaluate": (FoldCache, "put", 6),
    "auto-sweep": (FoldCache, "put", 6),
}


def write_json(name, value):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(item)}" for key, item in value.items())
    Path(name).write_text(f"{{\n{lines}\n}}\n")


def run(*arguments, status=0):
    done = CliRunner().invoke(program, [*arguments, "-q"], catch_exceptions=False)
    assert done.exit_code == status, done.output


def write_interface():
    functions = {}
    for name in raysl.__all__:
        value = getattr(raysl, name)
        if not callable(value) or name.endswith(("Error", "Warning")):
            functions[name] = None
            continue
        functions[name] = cases.signature(value)
        for member, method in inspect.getmembers(value, inspect.isfunction):
            if not member.startswith("_") and method.__module__.startswith("raysl."):
                functions[f"{name}.{member}"] = cases.signature(method)
    write_json("functions.json", functions)
    commands = {name: program.get_command(None, name) for name in program.list_commands(None)}
    write_json("commands.json", {name: cases.flags(c) for name, c in commands.items()})


def write_models():
    classes = [cls for tasks in registry.methods().values() for cls in tasks.values()]
    write_json("parameters.json", {cls.__name__: cls._small for cls in classes})
    fitted, expected = {}, {}

    def keep(name, model, X):
        fitted[name], expected[name] = (model, X), output(model, X).round(7).tolist()

    for cls in classes:
        model = cls(**cls._small, backend="local", random_state=0)
        data, oracle, X = rows(model)
        keep(cls.__name__, model.fit(*data, **oracle), X[:4])
    keep("members", raysl.load(MODELS / "members.raysl"), X[:4])

    model = cases.own_members()
    data, _, X = rows(model)
    model._train(prepare(model, *data), Control(stop_after=1), checkpoint="own_members.checkpoint")
    keep("own_members", model.fit(*data), X)
    model.save("own_members.raysl", trust=True)
    keep("pruned", raysl.prune(fitted["CoForestClassifier"][0], *data[:2], n_estimators=2), X[:4])

    X, kind, value = numbers()
    keep("TriClassSVC", raysl.TriClassSVC().fit(X[:30], kind[:30]), X[-4:])
    for cls, y in (raysl.RBFNetworkClassifier, kind), (raysl.RBFNetworkRegressor, value):
        keep(cls.__name__, cls(random_state=0).fit(X[:30], y[:30]), X[-4:])
    gmm = raysl.GMMSupervector(2, random_state=0)
    keep("GMMSupervector", gmm.fit(X[:30, :, None]), X[-4:, :, None])
    small = {"n_estimators": 2, "max_iter": 1, "backend": "local", "random_state": 0}
    outer = make_pipeline(FunctionTransformer(sparse.csr_matrix), raysl.CoBCClassifier(**small))
    keep("sparse", outer.fit(X[:30], kind[:30]), X[-4:])

    write_json("expected.json", expected)
    joblib.dump(fitted, "fitted.joblib", compress=9)
    Path("fitted.pickle").write_bytes(pickle.dumps(fitted["CoBCClassifier"]))


def write_inputs():
    shutil.copy(MODELS / "partly.csv", ".")
    shutil.copy(MODELS / "table.csv", ".")
    shutil.copy(MODELS / "CoBCClassifier.raysl", "model.raysl")
    pool = pd.read_csv(MODELS / "table.csv").drop(columns=["kind", "value"])
    pool.update(pool[["x0"]] + 0.25)
    pool[40:60].to_parquet("first.parquet", index=False)
    pool[60:80].to_csv("second.csv", index=False)
    pool[80:].to_parquet("third.parquet", index=False)
    Path("job.yaml").write_text(cases.JOB)
    rng, kinds = np.random.default_rng(0), np.arange(90) % 2
    notes = [" ".join(f"w{n}" for n in rng.integers(0, 12, 6) + 9 * kind) for kind in kinds]
    labels = [("ant", "bee")[kind] for kind in kinds[:24]] + [None] * 66
    pd.DataFrame({"note": notes, "kind": labels}).to_csv("notes.csv", index=False)


def write_stopped_runs():
    for name, (cls, method, when) in STOPS.items():
        original, calls = getattr(cls, method), itertools.count(1)

        def stopping(*arguments, original=original, calls=calls, when=when):
            if next(calls) == when:
                raise KeyboardInterrupt
            return original(*arguments)

        with patch.object(cls, method, stopping):
            run(*(COMMANDS | TEXT_COMMANDS)[name], status=1)


def write_finished_folds():
    for task, target, other in ("classification", "kind", "value"), ("regression", "value", "kind"):
        names = [name for name, tasks in registry.methods().items() if task in tasks]
        Path(f"{task}.yaml").write_text(
            f"labeled: table.csv\ntarget: {target}\ndrop: {other}\nbackend: local\n"
            "params: {max_iter: 1}\n"
            f"evaluate: {{folds: 2, labeled_fraction: 0.4, methods: [{', '.join(names)}]}}\n"
        )
        run("evaluate", f"{task}.yaml", "--out", task)
        for file in "report.html", "summary.json", "folds.csv":
            Path(task, file).unlink()


def write_results():
    """What the release itself makes of the stopped runs."""
    results = SAMPLES / "results"
    os.chdir(shutil.copytree(SAMPLES / "stopped", SAMPLES / "scratch"))
    results.mkdir()
    for name, arguments in COMMANDS.items():
        run(*arguments, "--resume")
        if name in ("fit", "sweep"):
            run("predict", name, "second.csv", "--probabilities", "--out", f"{results}/{name}.csv")
    for file in "predictions.csv", "evaluate/folds.csv", "sweep/trials.csv":
        shutil.copy(file, results)
    shutil.rmtree(SAMPLES / "scratch")


def main():
    (SAMPLES / "stopped").mkdir(parents=True)
    os.chdir(SAMPLES)
    write_interface()
    write_models()
    os.chdir("stopped")
    write_inputs()
    write_stopped_runs()
    write_finished_folds()
    for file in Path().rglob("*"):  # a sample must not depend on where it was made
        if file.suffix in (".yaml", ".json", ".jsonl", ".journal"):
            file.write_text(file.read_text().replace(str(Path.cwd()), ".."))
    write_results()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
