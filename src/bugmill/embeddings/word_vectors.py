"""Word vectors, and their file format, which loads with NumPy alone."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from bugmill.common.filesystem import open_private_file
from bugmill.common.format_versions import require_readable_version
from bugmill.errors import FormatError
from bugmill.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
DEFAULT_DIMENSIONS = 300


@dataclass(frozen=True)
class WordVectors:
    """Row `n - 1` of `matrix` is the vector of word id `n`. `origin` identifies the training rows."""

    vocabulary: Vocabulary
    matrix: NDArray[np.float32]
    origin: str

    def save(self, path: Path) -> None:
        """Atomically write the owner-only file `path`."""
        header = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin,
            "numbers": self.vocabulary.ids_by_word,
            "stemmed": self.vocabulary.stemmed,
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_private_file(path) as stream:
            np.savez(stream, header=np.frombuffer(json.dumps(header).encode(), np.uint8), matrix=self.matrix)

    @classmethod
    def load(cls, path: Path) -> "WordVectors":
        """Invert `save`. Raises `FormatError` for any other file, or a newer format."""
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                header = json.loads(file["header"].tobytes())
                require_readable_version(path, "word vector", header["format_version"], FORMAT_VERSION)
                return cls(Vocabulary(header["numbers"], header["stemmed"]), file["matrix"], header["origin"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise FormatError(
                f"{path} is not a file of word vectors; make one with `bugmill vectors`."
            ) from error


def create_random_vectors(count: int, dimensions: int, seed: int | Sequence[int]) -> NDArray[np.float32]:
    """Return `count` Gaussian vectors of about unit norm."""
    matrix = np.random.default_rng(seed).standard_normal((count, dimensions), np.float32)
    return matrix / np.float32(dimensions**0.5)


def whiten_partially(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """Centre the rows of `matrix`, take the square root of its singular values, and scale to mean norm 1.

    Skip-gram vectors of a small corpus are concentrated in a few directions, which makes all reports similar.
    """
    left, singular_values, right = np.linalg.svd(matrix - matrix.mean(0), full_matrices=False)
    whitened: NDArray[np.float32] = (left * np.sqrt(singular_values)) @ right
    return whitened / (np.linalg.norm(whitened, axis=1).mean() or np.float32(1))
