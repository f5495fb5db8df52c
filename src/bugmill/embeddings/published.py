"""Published Word2Vec and GloVe files, read through gensim. Only the vocabulary's words are loaded."""

import gzip
import io
import re
import shutil
import zlib
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from zipfile import BadZipFile, ZipFile

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import NDArray

from bugmill.common import progress
from bugmill.common.temporary import create_temporary_directory
from bugmill.embeddings.word_vectors import DEFAULT_DIMENSIONS, create_random_vectors
from bugmill.errors import FormatError
from bugmill.text.vocabulary import Vocabulary

MAX_DIMENSIONS = 4096
_HEADER_PATTERN = re.compile(rb"\d+ (\d+)\s*")
_CONTROL_BYTE_PATTERN = re.compile(rb"[\0-\x08]")
_FORMAT_PROBE_BYTES = 4096
_BUFFER_BYTES = 2**20


def look_up_vectors(path: Path, vocabulary: Vocabulary, seed: int) -> NDArray[np.float32]:
    """Return a row for each id of `vocabulary`. Words that the file `path` lacks get random vectors."""
    try:
        with progress.track_step(f"Reading {path.name}"):
            vectors_by_word = _read_vectors(path, vocabulary.ids_by_word)
    except (ValueError, EOFError, BadZipFile, gzip.BadGzipFile, zlib.error) as error:
        raise FormatError(
            f"{path} is truncated, or is not in word2vec's or GloVe's format with at most {MAX_DIMENSIONS:,} "
            "dimensions; give the published .bin, .txt, .gz or .zip file."
        ) from error
    if not vectors_by_word:
        raise FormatError(f"{path} has no word of the training reports; give vectors of their language.")
    known_vectors = np.stack(list(vectors_by_word.values()))
    matrix = create_random_vectors(vocabulary.size, known_vectors.shape[1], seed)
    matrix *= np.linalg.norm(known_vectors, axis=1).mean()
    # Where words of one stem share an id, the one that is earliest in the file is written last.
    for word, vector in reversed(vectors_by_word.items()):
        matrix[vocabulary.ids_by_word[word] - 1] = vector
    return matrix


def _convert_for_gensim(path: Path, words: Collection[str], temporary_directory: Path) -> tuple[Path, bool]:
    """Return a file in word2vec's format with at least the `words` of `path`, and whether it is binary."""
    with _open_decompressed(path) as stream:
        first_line = stream.readline(_BUFFER_BYTES).removeprefix(BOM_UTF8)
        header = _HEADER_PATTERN.fullmatch(first_line)
        binary = bool(header and _CONTROL_BYTE_PATTERN.search(stream.read(_FORMAT_PROBE_BYTES)))
        if binary and path.suffix in (".gz", ".bin"):
            return path, True
        stream.seek(0)
        with (temporary_directory / "vectors").open("wb") as copy:
            if binary:
                shutil.copyfileobj(stream, copy)
            else:
                dimensions = int(header[1]) if header else first_line.rstrip().count(b" ")
                copy.write(_filter_lines(stream, words, dimensions))
    return temporary_directory / "vectors", binary


def _filter_lines(lines: Iterable[bytes], words: Collection[str], dimensions: int) -> bytes:
    """Return a text file with a header and the `lines` of `words`.

    gensim would take minutes to parse all lines. GloVe's few entries that contain spaces are dropped.
    """
    kept_lines = [
        line.removeprefix(BOM_UTF8)
        for line in lines
        if line[: line.find(b" ")].decode("utf-8-sig", "replace").lower() in words
        and not (dimensions > 1 and _HEADER_PATTERN.fullmatch(line))
        and line.rstrip().count(b" ") <= dimensions
    ]
    return b"%d %d\n" % (len(kept_lines), dimensions) + b"".join(kept_lines)


@contextmanager
def _open_decompressed(path: Path) -> Iterator[IO[bytes]]:
    """Yield the content of `path`, which is plain, a `.gz` file or a `.zip` archive."""
    if path.suffix.lower() != ".zip":
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            yield cast(IO[bytes], stream)
        return
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        # GloVe's 6B archive has a file for each size.
        candidates = (
            names if len(names) == 1 else [name for name in names if f".{DEFAULT_DIMENSIONS}d." in name]
        )
        if len(candidates) != 1:
            raise FormatError(f"{path} holds {len(names)} files; unpack the one to use and give its path.")
        member = archive.open(candidates[0])
        with io.BufferedReader(member, _BUFFER_BYTES) as buffered_member:  # type: ignore[type-var]
            yield buffered_member


def _read_vectors(path: Path, words: Collection[str]) -> dict[str, NDArray[np.float32]]:
    """Return the vectors of the lower-case `words`.

    An absent word takes that of its earliest cased variant.
    """
    vectors_by_word: dict[str, NDArray[np.float32]] = {}

    class FilteringLoader(KeyedVectors):  # type: ignore[misc]
        """Receives each vector from gensim's parser, and stores none itself."""

        def __init__(self, dimensions: int, count: int, dtype: type) -> None:
            if not 0 < dimensions <= MAX_DIMENSIONS:
                raise ValueError(dimensions)
            super().__init__(dimensions, 0, dtype)

        def add_vector(self, key: str, vector: NDArray[np.float32]) -> int:
            word = key.lower()
            if word in words and (word == key or word not in vectors_by_word):
                vectors_by_word[word] = np.asarray_chkfinite(vector, np.float32).reshape(self.vector_size)
            return 0

        def set_vecattr(self, *arguments: object) -> None:
            pass

    with create_temporary_directory() as temporary_directory:
        source, binary = _convert_for_gensim(path, words, temporary_directory)
        FilteringLoader.load_word2vec_format(source, binary=binary, unicode_errors="replace")
    return vectors_by_word
