"""Whatever a release has stored still opens, predicts the same, and can be resumed."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import raysl
from raysl.io.locations import Location
from raysl.methods import registry
from raysl.storage.model import FORMAT
from tests.samples.make import arguments, output

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
MODELS = [path for folder in FOLDERS for path in sorted(folder.glob("*.raysl"))]
OTHERS = sorted(Path(__file__).parent.glob("*/others.zip"))
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_model_predicts_and_checkpoint_resumes(path, tmp_path, rounds_run):
    model = raysl.load(path)
    data, oracle, rows = arguments(path.parent, type(model), path.stem)
    expected = json.loads((path.parent / "expected.json").read_text())[path.stem]
    np.testing.assert_allclose(output(model, rows), expected, rtol=1e-4, atol=1e-4)

    checkpoint = shutil.copy(path.with_suffix(".checkpoint"), tmp_path)
    resumed = clone(model).fit(*data, **oracle, checkpoint=checkpoint)
    if path.parent.name >= "3" or not type(model).__name__.startswith(("Auto", "S3VM")):
        assert resumed.history_[:1] == model.history_[:1]
        assert rounds_run == list(range(2, resumed.n_iter_ + 1))
    assert output(resumed, rows).shape == np.shape(expected)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_job_files_run_folders_and_studies_open(folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    for run in ("fit", "evaluate", "sweep"):
        cli("report", run)
        assert "cobc" in Path(run, "report.html").read_text()
    cli("fit", "fit/job.yaml", "--resume")
    cli("predict", "fit", "table.csv", "--out", "predictions.csv")
    assert len(pd.read_csv("predictions.csv")) == 100

    before = pd.read_csv("sweep/trials.csv")
    cli("sweep", "job.yaml", "--out", "sweep", "--resume", "--trials", 3)
    after = pd.read_csv("sweep/trials.csv")
    assert after["value"].tolist()[:-1] == before["value"].tolist()


@pytest.mark.parametrize("path", OTHERS, ids=lambda path: path.parent.name)
def test_other_stored_types_predict(path):
    with FORMAT.open(Location.of(path)) as contents:
        found = {name: contents.read(name) for name in contents.tree}
    for predictor, expected in zip(found["predictors"], found["outputs"], strict=True):
        np.testing.assert_allclose(predictor.predict(found["X"]), expected, atol=1e-5)


def test_every_method_has_a_sample():
    classes = {cls.__name__ for tasks in registry.methods().values() for cls in tasks.values()}
    assert classes <= {path.stem for path in MODELS}


def test_every_stored_type_has_a_sample():
    source = "".join(path.read_text() for path in Path(raysl.__file__).parent.rglob("*.py"))
    sampled = set()
    for path in [*MODELS, *OTHERS, *(path.with_suffix(".checkpoint") for path in MODELS)]:
        manifest = zipfile.ZipFile(path).read("manifest.json").decode()
        sampled |= set(re.findall(r'"type": \["([^"]+)"', manifest))
    assert set(re.findall(r'@stored\("([^"]+)"\)', source)) - sampled == {"graph"}  # only cached
