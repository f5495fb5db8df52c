"""Sentence encoders, by hub name or directory. They map each text to a unit vector."""

import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from bugmill.common import extras, progress
from bugmill.common.arrays import Array
from bugmill.embeddings import weight_files
from bugmill.errors import BugmillError, FormatError, UsageError

if TYPE_CHECKING:
    from bugmill.common.cache import ArrayCache

DEFAULT_ENCODER = "hf://sentence-transformers/all-MiniLM-L6-v2"
NO_ENCODER = "none"
MAX_TOKENS = 128

Vectors = NDArray[np.float16]
EncoderNetwork = Callable[[Sequence[int]], Array]
"""A function from token ids to the last layer's hidden states."""

_CONFIG_FILE = "config.json"
_TOKENIZER_FILE = "tokenizer.json"
_WEIGHTS_FILE = "model.safetensors"
_POOLING_FILE = "1_Pooling/config.json"
_MODULES_FILE = "modules.json"
_REQUIRED_FILES = (_CONFIG_FILE, _TOKENIZER_FILE, _WEIGHTS_FILE)
_SUPPORTED_POOLING_MODES = {"mean", "mean_tokens", "cls", "cls_token"}
_MAX_CHARACTERS = 20 * MAX_TOKENS
_DEFAULT_POSITION_COUNT = 512
_MIN_TEXTS_FOR_THREADS = 4
_MAX_THREADS = 16
_CACHE_NAMESPACE = "sentence 1"
_REQUIRED_LIBRARIES = ("diskcache", "platformdirs", "onnx", "onnxruntime", "safetensors", "tokenizers")
_BATCH_SIZE = 512
_NO_ENCODER_HINT = "or use no encoder, with `bugmill train --encoder none` or `bugmill run --encoder none`."


@dataclass(frozen=True)
class SentenceEncoder:
    """`source` is a path or a pinned hub address. `digest` hashes the files in `model_directory`."""

    source: str
    digest: str
    model_directory: Path

    @classmethod
    def from_name(cls, name: str | None) -> Self | None:
        """Return the encoder `name`, downloaded if necessary.

        None selects the default, and `none` returns None.
        """
        if name is not None and name.lower() == NO_ENCODER:
            return None
        if not name or "://" not in name.removeprefix(weight_files.HUB_PREFIX):
            return cls._from_source(
                weight_files.resolve_weights_source(name or DEFAULT_ENCODER, min_hub_parts=2)
            )
        raise UsageError(
            f"Name the encoder as OWNER/MODEL on the Hugging Face hub or as a directory, {_NO_ENCODER_HINT}"
        )

    @classmethod
    def restore(cls, identity: dict[str, str] | None) -> Self | None:
        """Invert `describe_identity`. Raises `FormatError` if the encoder's files have changed."""
        if identity is None:
            return None
        encoder = cls._from_source(identity["source"])
        if encoder.digest != identity["digest"]:
            raise FormatError(
                f"The encoder {encoder.source} has changed since the model was trained; restore its files, "
                "or train the model again."
            )
        return encoder

    def describe_identity(self) -> dict[str, str]:
        return {"source": self.source, "digest": self.digest}

    @classmethod
    def _from_source(cls, source: str) -> Self:
        extras.require_modules(*_REQUIRED_LIBRARIES)
        try:
            directory, pinned_source = weight_files.fetch_model(
                source, (*_REQUIRED_FILES, _POOLING_FILE, _MODULES_FILE)
            )
        except BugmillError as error:
            raise type(error)(f"{str(error).removesuffix('.')}, {_NO_ENCODER_HINT}") from error
        if missing := [name for name in _REQUIRED_FILES if not (directory / name).is_file()]:
            raise UsageError(
                f"The encoder {source} has no {missing[0]}; name a sentence encoder, {_NO_ENCODER_HINT}"
            )
        files = [
            directory / name for name in (*_REQUIRED_FILES, _POOLING_FILE) if (directory / name).is_file()
        ]
        return cls(pinned_source, weight_files.compute_weights_digest(files), directory)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Return a row for each of one or more texts. Nothing is written to disk."""
        encode_text = self._text_encoder
        if len(texts) < _MIN_TEXTS_FOR_THREADS:
            return np.stack([encode_text(text) for text in texts])
        with ThreadPoolExecutor(_get_thread_count()) as pool:
            return np.stack(list(pool.map(encode_text, texts)))

    def encode_cached(self, texts: Sequence[str]) -> Vectors:
        """Return the same vectors as `encode`, through the array cache, which is written after each batch."""
        from bugmill.common.cache import make_cache_key

        cache = self._cache
        keys = {text: make_cache_key(_CACHE_NAMESPACE, self.digest, text) for text in texts}
        vectors_by_text = {text: vector for text in keys if (vector := cache.get(keys[text])) is not None}
        if missing := [text for text in keys if text not in vectors_by_text]:
            with progress.track_step("Encoding reports", len(missing)) as step:
                for batch in batched(missing, _BATCH_SIZE):
                    vectors_by_text.update(zip(batch, self.encode(batch), strict=True))
                    cache.put((keys[text], vectors_by_text[text]) for text in batch)
                    step.advance(len(batch))
        return np.stack([vectors_by_text[text] for text in texts])

    @cached_property
    def _cache(self) -> "ArrayCache":
        """The array cache. It stays open, because opening it takes longer than indexing a report."""
        from bugmill.common.cache import ArrayCache

        return ArrayCache()

    @cached_property
    def _text_encoder(self) -> Callable[[str], Vectors]:
        try:
            tokenizer, network, uses_cls_pooling = _load_model(self.model_directory)
        except Exception as error:  # The readers of these files share no exception class.
            raise FormatError(
                f"The encoder {self.source} cannot be read ({type(error).__name__}: {error}); name another, "
                + _NO_ENCODER_HINT
            ) from error

        def encode_text(text: str) -> Vectors:
            valid_text = text[:_MAX_CHARACTERS].encode(errors="replace").decode()
            states = network(tokenizer.encode(valid_text).ids or [0])
            pooled = states[0] if uses_cls_pooling else states.mean(0)
            return np.asarray(pooled / np.linalg.norm(pooled), np.float16)

        return encode_text


def _load_model(directory: Path) -> tuple[Any, EncoderNetwork, bool]:
    """Return the tokenizer, the network, and whether pooling takes the first token instead of the mean."""
    from tokenizers import Tokenizer

    from bugmill.embeddings.bert import QuantizedBert

    config = _read_optional_json(directory / _CONFIG_FILE)
    pooling = _read_optional_json(directory / _POOLING_FILE)
    if any(module["type"].endswith("Dense") for module in _read_optional_json(directory / _MODULES_FILE)):
        raise ValueError("layers after the pooling are not supported")
    modes = {name.removeprefix("pooling_mode_") for name, value in pooling.items() if value is True}
    modes.discard("include_prompt")
    modes.add(pooling.get("pooling_mode", "mean"))
    if modes - _SUPPORTED_POOLING_MODES:
        raise ValueError("only pooling by the mean or the first token is supported")
    tokenizer = Tokenizer.from_file(str(directory / _TOKENIZER_FILE))
    tokenizer.no_padding()
    position_count = config.get("max_position_embeddings", _DEFAULT_POSITION_COUNT)
    tokenizer.enable_truncation(min(MAX_TOKENS, position_count - 2))
    is_bert = QuantizedBert.supports_config(config)
    network = QuantizedBert(directory / _WEIGHTS_FILE, config) if is_bert else _load_torch_network(directory)
    return tokenizer, network, pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"


def _read_optional_json(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _load_torch_network(directory: Path) -> EncoderNetwork:
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(directory, dtype=torch.float32, trust_remote_code=False).eval()

    @torch.inference_mode()
    def compute_hidden_states(token_ids: Sequence[int]) -> Array:
        return np.asarray(model(input_ids=torch.tensor([token_ids])).last_hidden_state[0].numpy())

    return compute_hidden_states


def _get_thread_count() -> int:
    configured = os.environ.get("OMP_NUM_THREADS", "")
    if configured.isdecimal() and int(configured):
        return int(configured)
    return min(os.cpu_count() or 1, _MAX_THREADS)
