"""The hidden states of a frozen contextual encoder, computed once per report and then read from the cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
import torch

from bugmill.common import cache, progress
from bugmill.common.arrays import Array
from bugmill.embeddings import weight_files
from bugmill.errors import FormatError, UsageError

if TYPE_CHECKING:
    from bugmill.embeddings.elmo import Elmo
    from bugmill.embeddings.transformer import TransformerEncoder

Words = Sequence[str]
_BATCH_WORD_COUNT = 4096
_SPECIAL_TOKEN_COUNT = 2
_BYTES_PER_VALUE = 2
_TRANSFORMER_FINGERPRINT_PATTERNS = ("config.json", "tokenizer.json", "vocab.*", "*.safetensors")


@dataclass
class ContextualFeatures:
    """`source` is pinned to this revision of the encoder, and `fingerprint` is the hash of its files."""

    encoder: "Elmo | TransformerEncoder"
    source: str
    fingerprint: str
    _cache: cache.ArrayCache = field(default_factory=cache.ArrayCache)

    @classmethod
    def load(cls, kind: str, source: str, device: torch.device, fingerprint: str | None) -> Self:
        """Load the `elmo` or `hf` encoder at `source`.

        Raises `FormatError` if `fingerprint` does not match.
        """
        encoder: Elmo | TransformerEncoder
        if kind == "elmo":
            from bugmill.embeddings import elmo

            path, source = weight_files.fetch_model(source, ("*options.json", "*weights.hdf5"))
            files = list(elmo.find_model_files(path))
            encoder = elmo.Elmo(*files)
        else:
            from bugmill.embeddings import transformer

            path, source = weight_files.fetch_model(source, transformer.FILE_PATTERNS)
            encoder = transformer.TransformerEncoder(path)
            files = sorted(
                file for pattern in _TRANSFORMER_FINGERPRINT_PATTERNS for file in path.glob(pattern)
            )
        digest = weight_files.compute_weights_digest(files)
        if fingerprint not in (None, digest):
            raise FormatError(
                f"{source} is not the encoder that the model was trained with; restore the original files."
            )
        return cls(encoder.to(device), source, digest)

    def count_tokens(self, documents: Sequence[Words]) -> list[int]:
        """Return each document's token count. Raises `UsageError` if their hidden states exceed the cache."""
        lengths = [len(tokens) for tokens in self.encoder.tokenize(documents)] if documents else []
        byte_count = _BYTES_PER_VALUE * sum(lengths) * self.encoder.layer_count * self.encoder.hidden_size
        if byte_count > self._cache.limit:
            raise UsageError(
                f"This encoder's features need {byte_count / 1e9:.3g} GB, but the cache holds "
                f"{self._cache.limit / 1e9:.3g}; raise BUGMILL_CACHE_GB, or train with a lower `max_tokens`."
            )
        return lengths

    def fill_cache(self, documents: Sequence[Words]) -> None:
        """Encode the `documents` that are not cached, in batches of similar length."""
        documents_by_key = {self._make_key(words): words for words in documents}
        missing = sorted(
            (words for key, words in documents_by_key.items() if key not in self._cache), key=len
        )
        if not missing:
            return
        batch_ids = np.cumsum([len(words) + _SPECIAL_TOKEN_COUNT for words in missing]) // _BATCH_WORD_COUNT
        with progress.track_step("Encoding reports", len(missing)) as step:
            for rows in np.split(np.arange(len(missing)), np.flatnonzero(np.diff(batch_ids)) + 1):
                self._encode_and_cache([missing[row] for row in rows])
                step.advance(len(rows))

    def load_hidden_states(self, words: Words) -> Array:
        """Return one document's hidden states in half precision, with shape (tokens, layers, hidden size)."""
        cached_states = self._cache.get(self._make_key(words))
        return self._encode_and_cache([words])[0] if cached_states is None else cached_states

    def _encode_and_cache(self, documents: Sequence[Words]) -> list[Array]:
        max_value = torch.finfo(torch.float16).max
        arrays = [
            states.clamp(-max_value, max_value).half().cpu().numpy() for states in self.encoder(documents)
        ]
        self._cache.put(zip(map(self._make_key, documents), arrays, strict=True))
        return arrays

    def _make_key(self, words: Words) -> str:
        return cache.make_cache_key("layers", self.fingerprint, " ".join(words))
