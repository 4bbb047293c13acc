"""Text models with ONNX weights, which need no PyTorch."""

from __future__ import annotations

import mmap
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.data.media.model_files import settings
from raysl.data.media.texts import TextModel, batches, is_named

BATCH_TOKENS = 512  # larger batches were no faster
_OUTPUTS = "sentence_embedding", "last_hidden_state", "token_embeddings"
# Exports often lack the pooling settings. These families were trained on their first token.
_FIRST_TOKEN = r"\bbge-|arctic-embed|mxbai-embed-large"
_POOLINGS: dict[str, Callable[[Any], Any]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "lasttoken": lambda states: states[:, -1],
}


def text_model(folder: Path, weights: str, name: str, prefix: str) -> TextModel:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised as well
    session = onnxruntime.InferenceSession(folder / weights, options, ["CPUExecutionProvider"])
    inputs = [entry.name for entry in session.get_inputs()]
    outputs = [entry.name for entry in session.get_outputs()]
    if (output := next((known for known in _OUTPUTS if known in outputs), None)) is None:
        raise InputError(f"The model {name!r} gives {outputs[0]}, and no vectors of texts.")
    pool = np.asarray if output == "sentence_embedding" else _pooling(folder, name)
    if not (folder / "tokenizer.json").exists():
        raise InputError(f"The model {name!r} has no tokenizer.json, which its ONNX weights need.")
    whole, cutting = (Tokenizer.from_file(str(folder / "tokenizer.json")) for _ in range(2))
    whole.no_padding()
    whole.no_truncation()
    cutting.no_padding()
    cutting.enable_truncation(most_tokens := _most_tokens(folder))
    lowers = settings(folder, "sentence_bert_config.json").get("do_lower_case")

    batch_tokens = 1 if _rounds_by_batch(folder / weights) else BATCH_TOKENS

    def spelled(text: str) -> str:
        return (prefix + text).lower() if lowers else prefix + text

    def embed(texts: list[str]) -> Any:
        tokens = [cutting.encode(spelled(text)).ids or [0] for text in texts]
        found: list[Any] = [None] * len(texts)
        for batch in batches(list(map(len, tokens)), batch_tokens):
            ids = np.array([tokens[at] for at in batch], np.int64)
            given = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
                "position_ids": np.ones_like(ids).cumsum(axis=1) - 1,
            }
            (states,) = session.run([output], {key: given[key] for key in inputs if key in given})
            for at, vector in zip(batch, pool(states.astype(np.float32, copy=False)), strict=True):
                found[at] = vector
        return np.array(found)

    return TextModel(embed, lambda text: len(whole.encode(spelled(text))), most_tokens)


def _rounds_by_batch(weights: Path) -> bool:
    """Whether the model's rounding depends on the batch. If so, it gets one text at a time."""
    with weights.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"DynamicQuantize") >= 0


def _most_tokens(folder: Path) -> int:
    limits = (
        settings(folder, "sentence_bert_config.json").get("max_seq_length"),
        settings(folder, "tokenizer_config.json").get("model_max_length"),
        settings(folder).get("max_position_embeddings"),
    )
    return int(limits[0] or min((n for n in limits if n and n < 10**9), default=512))


def _pooling(folder: Path, name: str) -> Callable[[Any], Any]:
    """As sentence-transformers' modules say. With none: the mean of the tokens, at unit length."""
    modules = {m["type"].rpartition(".")[2]: m["path"] for m in settings(folder, "modules.json")}
    config = settings(folder, f"{modules.get('Pooling') or '1_Pooling'}/config.json")
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    modes = config.get("pooling_mode") or [
        flag.removeprefix("pooling_mode_").removesuffix("_tokens").removesuffix("_token")
        for flag in flags
    ]
    modes = [modes] if isinstance(modes, str) else modes
    modes = modes or ["cls" if is_named(_FIRST_TOKEN, folder, name) else "mean"]
    unknown = {*modules} - {"Transformer", "Pooling", "Normalize"} | {*modes} - {*_POOLINGS}
    if unknown or not config.get("include_prompt", True):
        step = min(unknown, default="include_prompt")
        raise InputError(f"The ONNX weights of {name!r} lack its step {step}. Use its safetensors.")

    def pool(states: Any) -> Any:
        vectors = np.hstack([_POOLINGS[mode](states) for mode in modes])
        if modules and "Normalize" not in modules:
            return vectors
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)

    return pool
