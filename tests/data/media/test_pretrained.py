"""Tiny models whose right vectors are known."""

import hashlib
import json

import numpy as np
import onnx
import pyarrow as pa
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import raysl
from raysl.data.media import pretrained
from raysl.data.media.embedding import Embedding

WORDS = ["?", "oak", "elm", "ash", "query", ":"]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SMALL |= {"intermediate_size": 16, "initializer_range": 0.2}


def tokenizer():
    found = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?"))
    found.pre_tokenizer = pre_tokenizers.Whitespace()
    return found


def counter(folder, file="model.onnx", output="last_hidden_state", **files):
    """An ONNX model whose mean over tokens is each word's share of a text. It reads four."""
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["rows", "tokens"])
    states = helper.make_tensor_value_info(output, TensorProto.FLOAT, ["rows", "tokens", 6])
    table = numpy_helper.from_array(np.eye(6, dtype=np.float32), "table")
    node = helper.make_node("Gather", ["table", "input_ids"], [output])
    graph = helper.make_graph([node], "counter", [ids], [states], [table])
    (folder / "onnx").mkdir(parents=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, folder / "onnx" / file)
    tokenizer().save(str(folder / "tokenizer.json"))
    for name, content in ({"tokenizer_config": {"model_max_length": 4}} | files).items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return str(folder)


def assert_along(vectors, counts):
    counts = np.array(counts, float)
    np.testing.assert_allclose(vectors, counts / np.linalg.norm(counts, axis=1)[:, None], atol=1e-6)


def test_a_long_text_is_read_to_its_end(tmp_path):
    texts = pa.array(["oak " * 8 + "elm " * 4, "ash oak ash", "elm"])
    found = Embedding.of(counter(tmp_path)).compute(texts.to_pylist())
    assert_along(found[1:], [[0, 1, 0, 2, 0, 0], [0, 0, 1, 0, 0, 0]])
    np.testing.assert_allclose(found[0], np.array([0, 2, 1, 0, 0, 0]) / 5**0.5, atol=0.03)


@pytest.mark.parametrize(
    ("name", "prompts"), [("e5-small-v2", {}), ("mine", {"classification": "query: "})]
)
def test_every_chunk_follows_the_prefix(tmp_path, name, prompts):
    folder = counter(tmp_path / name, config_sentence_transformers={"prompts": prompts})
    found = Embedding.of(folder)(pa.array(["oak", "oak oak oak oak"]))
    assert_along(found, [[0, 1, 0, 0, 1, 1], [0, 2, 0, 0, 1, 1]])


def test_pooling_follows_the_models_settings(tmp_path):
    folder = counter(tmp_path, modules=[{"type": "sentence_transformers.Pooling", "path": "p"}])
    (tmp_path / "p").mkdir()
    (tmp_path / "p/config.json").write_text('{"pooling_mode_max_tokens": true}')
    assert Embedding.of(folder)(pa.array(["oak oak elm"])).tolist() == [[0, 1, 1, 0, 0, 0]]


def test_a_model_with_quantised_weights_is_saved_and_predicts(tmp_path):
    name = counter(tmp_path / "m", "model_quantized.onnx") + ":quantized"
    model = raysl.EMClassifier(preprocess=raysl.Features(text=["t"], embed=name), backend="local")
    model.fit({"t": ["oak", "oak ash", "elm", "elm ash"]}, [*"aabb"]).save(tmp_path / "m.raysl")
    assert raysl.load(tmp_path / "m.raysl").predict(["elm elm", "oak"]).tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("options", "suffix", "message"),
    [
        ({"output": "logits"}, "", "no vectors"),
        ({}, ":int4", "no onnx/model_int4.onnx"),
        ({"modules": [{"type": "sentence_transformers.Dense", "path": "d"}]}, "", "step Dense"),
        ({"tokenizer": {}}, "", "Cannot use the model"),
    ],
)
def test_an_unusable_model_gets_one_error(tmp_path, options, suffix, message):
    with pytest.raises(raysl.InputError, match=message):
        Embedding.of(counter(tmp_path, **options) + suffix)


@pytest.fixture
def transformers():
    pytest.importorskip("sentence_transformers")
    pytest.importorskip("torch").manual_seed(0)
    return pytest.importorskip("transformers")


def save_text_model(transformers, model, folder):
    model.save_pretrained(folder)
    words = {"tokenizer_object": tokenizer(), "eos_token": "?", "model_max_length": 4}
    transformers.PreTrainedTokenizerFast(**words).save_pretrained(folder)


def test_a_stored_model_keeps_its_vectors(tmp_path, transformers):
    """It was fitted on cut texts with no prefix, before the snapshot's pooling settings came."""
    import torch

    folder = tmp_path / "e5-small"
    bert = transformers.BertModel(transformers.BertConfig(vocab_size=6, **SMALL)).eval()
    save_text_model(transformers, bert, folder)
    digests = (hashlib.sha256(file.read_bytes()).digest() for file in sorted(folder.iterdir()))
    digest = hashlib.sha256(b"".join(digests)).hexdigest()[:16]
    (folder / "modules.json").write_text('[{"type": "another.Module", "path": ""}]')
    with torch.no_grad():
        expected = bert(torch.tensor([[1, 2, 3, 1]])).last_hidden_state.mean(dim=1)
    found = Embedding(str(folder), None, digest, 16, False)(pa.array(["oak elm ash oak elm elm"]))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(raysl.InputError, match="has changed"):
        Embedding(str(folder), None, "0", 16, False)(pa.array(["oak"]))


def test_half_precision_runs_in_float32_with_no_padding_token(tmp_path, transformers):
    import torch

    config = transformers.GPT2Config(vocab_size=6, n_embd=16, n_layer=1, n_head=2)
    model = transformers.GPT2Model(config).to(torch.bfloat16).eval()
    save_text_model(transformers, model, tmp_path)
    with torch.no_grad():
        expected = model.float()(torch.tensor([[1, 2]])).last_hidden_state.mean(dim=1)
    found = Embedding.of(str(tmp_path))(pa.array(["oak elm", "ash"]))
    np.testing.assert_allclose(found[:1], expected, atol=1e-5)


def test_a_layer_without_weights_is_refused(tmp_path, transformers):
    config = transformers.BertConfig(vocab_size=6, **SMALL)
    save_text_model(transformers, transformers.BertModel(config), tmp_path)
    config.num_hidden_layers = 2
    config.save_pretrained(tmp_path)
    with pytest.raises(raysl.InputError, match="untrained"):
        Embedding.of(str(tmp_path))


@pytest.mark.parametrize("kind", ["DeiTForImageClassification", "ViTMAEForPreTraining"])
def test_an_image_gets_its_first_token_with_every_patch_seen(tmp_path, transformers, kind):
    import torch

    build = getattr(transformers, kind)
    model = build(build.config_class(image_size=16, patch_size=4, **SMALL)).eval()
    model.save_pretrained(tmp_path)
    processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": 16, "width": 16}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    pixels = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)
    model.config.mask_ratio = 0.0
    with torch.no_grad():
        scaled = torch.tensor(pixels / 127.5 - 1).float().permute(2, 0, 1)[None]
        expected = model.base_model(scaled).last_hidden_state[:, 0]
    found = pretrained.load(tmp_path, kind)([Image.fromarray(pixels)])
    np.testing.assert_allclose(found, expected, atol=1e-4)
    with pytest.raises(raysl.InputError, match="random vectors"):
        pretrained.load(tmp_path, kind, recipe=1)
