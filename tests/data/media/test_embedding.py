import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import raysl
from raysl.data.media import embedding, model_files, pretrained, vector_cache

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class Lengths:
    key, width, dtype = "lengths", 2, np.float32
    identity = staticmethod(str.encode)

    def __init__(self, fails_after=10**9):
        self.seen, self.fails_after = [], fails_after

    def compute(self, cells):
        if len(self.seen) >= self.fails_after:
            raise KeyboardInterrupt
        self.seen += cells
        return [np.array([len(cell), int(cell)]) for cell in cells]


def test_no_row_is_computed_twice_after_a_stop_or_in_other_company(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))
    cells, source = [str(at % 2500) for at in range(3000)], Lengths(fails_after=1)
    with pytest.raises(KeyboardInterrupt):
        vector_cache.vectors(source, pa.array(cells))
    source.fails_after = 10**9
    for asked in cells, cells[::-7], [*cells[:5], "77777"]:
        values, _ = vector_cache.vectors(source, pa.array(asked))
        assert values.tolist() == [[len(cell), int(cell)] for cell in asked]
    assert sorted(source.seen) == sorted({*cells, "77777"})


def test_a_damaged_part_is_computed_again(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))
    vector_cache.vectors(Lengths(), pa.array(["1", "22"]), keep=True)
    (part,) = tmp_path.rglob("*.parquet")
    part.write_bytes(b"torn")
    assert vector_cache.vectors(Lengths(), pa.array(["1", "22"]))[0].tolist() == [[1, 1], [2, 22]]


def test_requests_write_nothing_and_are_not_computed_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))
    source = Lengths()
    for cell in "1", "22", "1":
        assert vector_cache.vectors(source, pa.array([cell]))[0].tolist() == [
            [len(cell), int(cell)]
        ]
    assert source.seen == ["1", "22"]
    assert not list(tmp_path.iterdir())


def test_vectors_are_trimmed_as_they_are_written(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))
    monkeypatch.setenv("RAYSL_CACHE_GB", str(100_000 / 2**30))
    values, _ = vector_cache.vectors(Lengths(), pa.array(map(str, range(10_000))))
    assert values[:, 1].tolist() == list(range(10_000))
    assert 50_000 < sum(part.stat().st_size for part in tmp_path.rglob("*.parquet")) <= 100_000
    assert (tmp_path / "vectors").stat().st_mode & 0o777 == 0o700


def test_a_folder_without_a_model_gets_one_error(tmp_path):
    features = raysl.Features(text=["t"], embed=tmp_path)
    with pytest.raises(raysl.InputError, match=r"no safetensors|raysl\[embed\]"):
        raysl.EMClassifier(preprocess=features).fit({"t": ["a", "b"]}, [0, 1])


def test_a_real_model(cli, tmp_path, monkeypatch):
    library = pytest.importorskip("sentence_transformers")
    try:
        folder, _ = model_files.locate(MINILM)
    except raysl.InputError as error:
        pytest.skip(str(error))
    monkeypatch.chdir(tmp_path)
    notes = [
        "my dog barks",
        "a kitten sleeps",
        "the bus is late",
        "I drove a lorry",
        "hamsters",
        "a tram",
    ]
    pd.DataFrame({"note": notes, "y": [*"aabb", None, None]}).to_csv("notes.csv", index=False)
    named = "--text", "note", "--embed", MINILM
    cli("embed", "notes.csv", *named, "--out", "vectors")
    table = pd.read_parquet("vectors")
    assert list(table) == ["y", "embedding"]
    theirs = library.SentenceTransformer(str(folder)).encode(notes)
    np.testing.assert_allclose(np.stack(table["embedding"]), theirs, atol=1e-5)

    with monkeypatch.context() as cached:
        cached.delattr(pretrained, "load")
        cli(
            "fit",
            "--labeled",
            "notes.csv",
            "--target",
            "y",
            *named,
            "--method",
            "graph",
            "--out",
            "run",
        )
    assert raysl.load("run").predict(["a small puppy", "a red car"]).tolist() == ["a", "b"]


def test_a_fit_on_a_part_of_the_pool_embeds_only_that(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path))
    model, seen = embedding.Embedding("a/b", None, "0", 2, False), []

    def compute(self, cells):
        seen.extend(cells)
        return [np.array([len(cell), int(cell[-1])]) for cell in cells]

    monkeypatch.setattr(embedding.Embedding, "of", lambda *_: model)
    monkeypatch.setattr(embedding.Embedding, "compute", compute)
    monkeypatch.setattr(embedding.Embedding, "gpu_share", 0.0)
    notes = pd.DataFrame({"note": [f"note {number}" for number in range(40_000)]})
    features = raysl.Features(text=["note"], embed="a/b")
    options = {"pool_size": 1_000, "n_estimators": 3, "backend": "local", "preprocess": features}
    raysl.AutoCommitteeClassifier(**options).fit(notes[:20], np.arange(20) % 2, notes[20:])
    assert 5_000 < len(set(seen)) == len(seen) < 10_000
