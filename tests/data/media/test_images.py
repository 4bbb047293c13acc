import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import raysl
from raysl.data.media import histograms
from raysl.data.media.histograms import Histograms, describe
from raysl.data.media.pictures import open_image


def stripes(label, seed, size=(40, 30)):
    grey = np.random.default_rng(seed).integers(60, size=size)
    grey += 150 * (np.indices(size)[label] // 5 % 2)
    return Image.fromarray(grey.astype(np.uint8))


def encoded(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def test_a_ramp_has_one_orientation():
    ramp = np.tile(np.linspace(0, 1, 28, dtype=np.float32), (28, 1))
    found = describe(np.stack([ramp, ramp.T, ramp[:, ::-1]])[..., None])["orientation"]
    shares = np.square(found).reshape(3, -1, 8).sum(axis=1)
    np.testing.assert_allclose(
        shares / shares.sum(axis=1, keepdims=True), np.eye(8)[[0, 2, 4]], atol=1e-5
    )


def test_every_way_to_save_an_image_gives_the_same_pixels():
    image, exif = stripes(0, 0), Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    forms = [
        encoded(image.convert("RGB"), "BMP"),
        encoded(image.convert("RGBA")),
        encoded(image.convert("P"), "GIF"),
        encoded(Image.fromarray(np.asarray(image).astype(np.uint16) * 257)),
        encoded(image.rotate(90, expand=True), exif=exif),
    ]
    for form in forms:
        assert open_image(form, 64).tobytes() == image.convert("RGB").tobytes()
    assert open_image(encoded(Image.new("RGBA", (1, 1))), 64).getpixel((0, 0)) == (255, 255, 255)


def test_an_oversized_image_is_named_and_not_decoded(tmp_path):
    Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    with pytest.warns(raysl.RayslWarning, match=r"huge\.png .* past the limit"):
        assert open_image(str(tmp_path / "huge.png"), 64) is None


def test_folders_paths_and_bytes_go_through_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for at in range(60):
        folder = tmp_path / (f"sorted/{at % 2}" if at < 8 else "all")
        folder.mkdir(parents=True, exist_ok=True)
        stripes(at % 2, at, (30 + at, 40)).save(folder / f"{at:02}.{'png' if at % 3 else 'JPG'}")
    (tmp_path / "all/zz.png").write_text("broken")
    done = cli(
        "fit", "--labeled", "sorted", "--unlabeled", "all", "--method", "graph", "--out", "run"
    )
    assert "zz.png cannot be read" in done.err
    cli("predict", "run", "all", "--out", "folder.csv")
    predicted = pd.read_csv("folder.csv")[:-1]
    assert predicted["prediction"].tolist() == [int(name[:2]) % 2 for name in predicted["id"]]
    cli("query", "run", "all", "--count", 3, "--out", "ask.csv")

    pd.DataFrame({"image": predicted["id"]}).to_csv("all/_paths.csv", index=False)
    data = [(tmp_path / "all" / name).read_bytes() for name in predicted["id"]]
    pd.DataFrame({"image": data}).to_parquet("bytes.parquet")
    for number, source in enumerate(["all/_paths.csv", "bytes.parquet"]):
        cli("predict", "run", source, "--out", f"{number}.csv")
        assert (
            pd.read_csv(f"{number}.csv")["confidence"].tolist() == predicted["confidence"].tolist()
        )


@pytest.mark.parametrize("form", ["sheet.csv", "sheet.parquet", "names", "paths"])
def test_a_table_of_labels_finds_its_images_in_a_folder(cli, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "all").mkdir()
    for at in range(30):
        stripes(at % 2, at).save(f"all/{at:02} a.png")
    file, is_csv = form if "." in form else "labels.csv", "parquet" not in form
    if "." in form:
        cli("sample", "all", "--count", 8, "--target", "kind", "--out", file)
        table = (pd.read_csv if is_csv else pd.read_parquet)(file)
        assert table["kind"].isna().all()
        table["kind"] = [int(name[:2]) % 2 for name in table["id"]]
    else:
        names = [f"{'all/' * (form == 'paths')}{at:02} a.png" for at in range(8)]
        table = pd.DataFrame({"file": names, "kind": np.arange(8) % 2})
    (table.to_csv if is_csv else table.to_parquet)(file, index=False)
    fit = ["fit", "--labeled", file, "--unlabeled", "all", "--target", "kind", "--method", "graph"]
    cli(*fit, "--out", "run")
    cli("predict", "run", "all", "--out", "out.csv")
    predicted = pd.read_csv("out.csv")
    assert predicted["prediction"].tolist() == [int(name[:2]) % 2 for name in predicted.iloc[:, 0]]
    assert len(predicted) == 30

    cli("query", "run", "all", "--count", 3, "--out", "more.csv")
    more = pd.read_csv("more.csv")
    more.assign(kind=[int(name[:2]) % 2 for name in more.iloc[:, 0]]).to_csv(
        "more.csv", index=False
    )
    assert "11 labeled rows" in cli(*fit, "--labeled", "more.csv", "--out", "again").out


@pytest.mark.parametrize("copies", [1, 10])
def test_few_images_give_no_axis_along_which_only_new_images_vary(copies):
    X = np.array([np.asarray(stripes(at % 2, at, (20, 20))).ravel() for at in range(60)])
    fitted = Histograms.fit(np.tile(X[:20], (copies, 1)), (20, 20))
    seen, new = (
        fitted(rows)[:, -fitted.views()["pixels"] :].std(axis=0) for rows in (X[:20], X[20:])
    )
    assert (new < 2 * seen).all()


def test_pixel_columns_are_views_and_a_wrong_shape_is_named():
    y = np.arange(80) % 2
    X = np.array([np.asarray(stripes(label, at, (20, 20))).ravel() for at, label in enumerate(y)])
    features = raysl.Features(image_shape=(20, 20))
    model = raysl.CoTrainingClassifier(
        views=["orientation", "pixels"], preprocess=features, max_iter=1
    )
    assert model.fit(X[:10], y[:10], X).score(X, y) == 1
    with pytest.raises(raysl.InputError, match="20x21 has 420 values, and a row has 400"):
        model.set_params(preprocess__image_shape="20x21").fit(X, y)


def test_a_resume_allows_another_cpus_rounding_but_no_other_image(
    tmp_path, monkeypatch, rounds_run
):
    X, y = load_digits(return_X_y=True)
    model = raysl.CoForestClassifier(
        n_estimators=3, max_iter=1, random_state=0, preprocess=raysl.Features(image_shape=(8, 8))
    )

    def fit(labeled):
        return model.fit(labeled, y[:50], X[50:300], checkpoint=tmp_path / "checkpoint")

    features, history = fit(X[:50])._encoded(X[:50]), model.history_
    windows = histograms._windows
    monkeypatch.setattr(histograms, "_windows", lambda *args: np.nextafter(windows(*args), 1))
    assert fit(X[:50]).history_ == history
    assert rounds_run == list(range(len(history) + 1))
    assert not np.array_equal(model._encoded(X[:50]), features)
    with pytest.raises(raysl.InputError, match="the labelled data was"):
        fit(X[[1000, *range(1, 50)]])
