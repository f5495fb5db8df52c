"""Report embeddings: a sentence encoder's vectors, centered and projected for one project."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bugmill.common.arrays import Array, Arrays
from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.base import ModelState
from bugmill.models.rows import ReportAtCreation
from bugmill.text.analyzers import normalize_for_embedding

VECTOR_NORM = 2048
"""Embeddings are integer-valued vectors of this norm. Their dot products are exact in single precision in
any order of summation, so that a score does not depend on the batch or on the layout of the index."""


@dataclass(frozen=True)
class ProjectedEncoder:
    """Computes `(encoder(report) - center) @ projection`, normalized. Either step may be absent."""

    encoder: SentenceEncoder
    center: Array | None = None
    projection: Array | None = None

    def embed_reports(self, reports: Sequence[ReportAtCreation], *, use_cache: bool) -> Array:
        """Return one vector for each of one or more `reports`. `use_cache` stores encodings on disk."""
        encode = self.encoder.encode_cached if use_cache else self.encoder.encode
        unit_vectors = encode([normalize_for_embedding(report.text) for report in reports])
        vectors = np.rint(unit_vectors.astype(np.float32) * VECTOR_NORM)
        if self.center is not None:
            vectors = vectors - self.center
        if self.projection is not None:
            vectors = vectors @ self.projection
        norms = np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
        return np.asarray(np.rint(vectors * (VECTOR_NORM / norms)))

    def with_projection(self, matrix: Array) -> Self:
        """Return a copy whose projection is `matrix`, quantized to integers so that it is exact too."""
        scale = 2 * VECTOR_NORM / np.linalg.norm(matrix, axis=0).max()
        return replace(self, projection=np.rint(matrix * scale).astype(np.float32))

    def to_arrays(self) -> Arrays:
        arrays = {"centre": self.center, "projection": self.projection}
        return {name: array for name, array in arrays.items() if array is not None}


def add_encoder_state(state: ModelState, encoder: ProjectedEncoder | None) -> ModelState:
    """Return `state` with the settings and arrays of `encoder`."""
    settings = {"encoder": encoder.encoder.describe_identity() if encoder else None}
    arrays = encoder.to_arrays() if encoder else {}
    return ModelState(state.settings | settings, state.tables, state.arrays | arrays)


def restore_encoder(state: ModelState) -> ProjectedEncoder | None:
    """Invert `add_encoder_state`."""
    encoder = SentenceEncoder.restore(state.settings["encoder"])
    if encoder is None:
        return None
    return ProjectedEncoder(encoder, state.arrays.get("centre"), state.arrays.get("projection"))
