import pytest
import yaml
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from raysl import InputError
from raysl.methods.base.specs import from_spec, to_spec
from raysl.runs.job import read_job
from raysl.runs.yaml_text import dump_yaml, parse_yaml


def job_file(folder, text):
    (folder / "job.yaml").write_text(text, encoding="utf-8")
    return str(folder / "job.yaml")


def test_yaml_reads_as_people_expect_and_writes_back():
    values = parse_yaml("[1e-3, no, on, 007, 1:30, 2026-01-01, true, ~, -2, .5]", "text")
    assert values == [0.001, "no", "on", "007", "1:30", "2026-01-01", True, None, -2, 0.5]
    values += ["1e-3", "true", "", "é", 1e-20]
    assert parse_yaml(dump_yaml(values), "text") == yaml.safe_load(dump_yaml(values)) == values


def test_paths_follow_the_file_and_flags_override_it(tmp_path, monkeypatch):
    (tmp_path / "jobs").mkdir()
    monkeypatch.chdir(tmp_path)
    text = "labeled: a.csv\nunlabeled: s3://b/p/\nout: o\nparams: {growth: 3, max_iter: 2}\n"
    flags = {"out": "run", "params": {"growth": 5}, "time_limit": "1.5m"}
    job = read_job(job_file(tmp_path / "jobs", text), flags)
    assert (job.labeled, job.unlabeled) == ([f"{tmp_path}/jobs/a.csv"], ["s3://b/p/"])
    assert (job.out, job.time_limit) == (f"{tmp_path}/run", 90)
    assert job.params == {"growth": 5, "max_iter": 2}
    assert read_job(job_file(tmp_path, job.as_yaml())) == job


def test_credentials_are_not_written(tmp_path):
    text = "unlabeled: s3://key:hush@b/p\nsweep: {storage: 'postgresql://me:hush@db/x'}"
    assert "hush" not in read_job(job_file(tmp_path, text)).as_yaml()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labelled: a.csv", "'labelled' is not a setting. Did you mean 'labeled'"),
        ("seed: many", "seed cannot be 'many'"),
        ("time_limit: soon", "15m"),
        ("seed: 1\nseed: 2", "line 2.*'seed' stands twice"),
        ("params: {a: [}", "line 1"),
        ("a,b\n1,2", "not a job file"),
        ("version: 2", "Upgrade"),
        ("trust: true", "not a setting"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_wrong_job_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_job(job_file(tmp_path, text))


def test_scikit_learn_estimators_are_plain_data():
    pipeline = make_pipeline(StandardScaler(), SVC(C=3))
    assert to_spec(pipeline[-1]) == {"class": "sklearn.svm.SVC", "params": {"C": 3}}
    assert repr(from_spec(to_spec(pipeline))) == repr(pipeline)


@pytest.mark.parametrize(
    "spec",
    [
        {"class": "fractions.Fraction"},
        {"class": "sklearn.datasets.load_iris"},
        {"class": "sklearn.pipeline.Pipeline", "params": {"steps": [], "memory": "folder"}},
    ],
)
def test_anything_else_needs_trust(spec):
    with pytest.raises(InputError, match="--trust"):
        from_spec(spec)
    assert from_spec(spec, trust=True) is not None
