"""Tokenized reports as network input, and batches of them."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bugmill.models.nn.devices import copy_to_device
from bugmill.text.vocabulary import PADDING_ID

if TYPE_CHECKING:
    from bugmill.embeddings.contextual_features import ContextualFeatures

IndexArray = NDArray[np.integer[Any]]

_CPU_BATCH_TOKENS = 8192
_CUDA_BATCH_TOKENS = 65_536
_OVERHEAD_TOKENS_PER_REPORT = 16


@dataclass(frozen=True)
class Batch:
    """The row indexes of a batch, both on the host and on the device.

    Tensor shapes may depend only on the host's copy, and tensor values only on the device's. A training step
    then never synchronizes with the device, and a captured CUDA graph can be replayed for other rows.
    """

    host_indexes: IndexArray
    device_indexes: Tensor

    @classmethod
    def from_indexes(cls, device: torch.device, indexes: IndexArray) -> Self:
        return cls(indexes, copy_to_device(indexes, device))


class Corpus:
    """Tokenized reports. `lengths` counts the vectors of each, and `device_lengths` is its copy on `device`.

    A report without words can have a nonzero length, because a contextual encoder adds special tokens.
    """

    def __init__(self, documents: Sequence[Sized], lengths: Sequence[int], device: torch.device) -> None:
        self.device = device
        self.has_words = np.array([len(document) > 0 for document in documents], bool)
        self.lengths = np.array(lengths, np.int64)
        self.device_lengths = torch.from_numpy(self.lengths).to(device)

    def iterate_batches(self, row_count: int | None = None) -> Iterator[Batch]:
        """Yield all rows, or the first `row_count`, in order, in batches of about equal token count."""
        batch_tokens = _CUDA_BATCH_TOKENS if self.device.type == "cuda" else _CPU_BATCH_TOKENS
        batch_ids = (self.lengths[:row_count] + _OVERHEAD_TOKENS_PER_REPORT).cumsum() // batch_tokens
        for indexes in np.split(np.arange(len(batch_ids)), np.flatnonzero(np.diff(batch_ids)) + 1):
            yield Batch.from_indexes(self.device, indexes)


class TokenIdCorpus(Corpus):
    """Word ids.

    On the device, `token_ids` holds `PADDING_ID` and then each report, from its entry in `offsets`.
    """

    def __init__(self, documents: Sequence[IndexArray], device: torch.device) -> None:
        super().__init__(documents, [len(document) for document in documents], device)
        self.documents = documents
        self.token_ids = torch.from_numpy(np.concatenate([[PADDING_ID], *documents], dtype=np.int64)).to(
            device
        )
        self.offsets = 1 + self.device_lengths.cumsum(0) - self.device_lengths


class ContextualCorpus(Corpus):
    """A contextual encoder's hidden states, which are too large for memory and are read from the cache."""

    def __init__(
        self, documents: Sequence[Sequence[str]], features: "ContextualFeatures", device: torch.device
    ) -> None:
        super().__init__(documents, features.count_tokens(documents), device)
        features.fill_cache(documents)
        self._documents = documents
        self._features = features

    def load_hidden_states(self, rows: IndexArray) -> Tensor:
        """Return the concatenated hidden states of `rows`, with shape (tokens, layers, hidden size)."""
        arrays = [self._features.load_hidden_states(self._documents[row]) for row in rows.tolist()]
        return torch.from_numpy(np.concatenate(arrays)).to(self.device).float()
