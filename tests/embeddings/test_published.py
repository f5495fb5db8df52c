"""Published word vectors, from small files in their real formats."""

import gzip
import zipfile

import numpy as np
import pytest

import bugmill
from bugmill.text.vocabulary import Vocabulary
from tests.models import snapshots

try:
    from gensim.models import KeyedVectors

    from bugmill.embeddings import published
except ModuleNotFoundError:
    pytestmark = pytest.mark.usefixtures("gensim")
REPORTS = snapshots.make_reports(100)
WORDS = ["</s>", "Disk", "disk", "SOCKET", "Socket", "größe", "new\xa0york", *(f"w{n}" for n in range(50))]
MATRIX = np.random.default_rng(0).integers(-99, 99, (len(WORDS), 5)).astype(np.float32) / 8
VOCABULARY = Vocabulary({"disk": 1, "socket": 2, "größe": 3, "absent": 4})


def write_vectors(path, *, binary=False, header=True):
    vectors = KeyedVectors(MATRIX.shape[1])
    vectors.add_vectors(WORDS, MATRIX)
    plain = path.with_name("plain")
    vectors.save_word2vec_format(str(plain), binary=binary, write_header=header)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("glove.6B.50d.txt", "disk 1 2\n")
            archive.write(plain, "glove.6B.300d.txt")
    else:
        path.write_bytes((gzip.compress if path.suffix == ".gz" else bytes)(plain.read_bytes()))
    return path


@pytest.mark.parametrize("suffix", [".vec", ".gz", ".zip"])
@pytest.mark.parametrize(
    "format_options", [{"binary": True}, {}, {"header": False}], ids=["binary", "text", "glove"]
)
def test_look_up_vectors_prefers_the_exact_word_to_a_cased_variant(tmp_path, suffix, format_options):
    matrix = published.look_up_vectors(
        write_vectors(tmp_path / f"vectors{suffix}", **format_options), VOCABULARY, 0
    )
    np.testing.assert_array_equal(matrix[:3], MATRIX[[2, 3, 5]])
    assert (matrix.shape, matrix.dtype) == ((4, 5), np.float32)
    assert matrix[3].all()


def test_look_up_vectors_accepts_a_bom_crlf_and_phrases(tmp_path):
    (tmp_path / "saved").write_bytes(
        b"\xef\xbb\xbfdisk 1 2 \r\n\r\nsocket name@example.org 5 6\r\nsocket 3 4"
    )
    assert published.look_up_vectors(tmp_path / "saved", VOCABULARY, 0)[:2].tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"other 1 2\n",
        b"disk 1 2\nsocket 3\n",
        b"disk 1 nan\n",
        b"disk one two\n",
        b"9 99999999\n\0\0",
        b"\x80\x04pickle",
        None,
    ],
)
def test_look_up_vectors_rejects_invalid_files(tmp_path, content):
    path = write_vectors(tmp_path / "vectors.bin", binary=True)
    path.write_bytes(path.read_bytes()[:-9] if content is None else content)
    with pytest.raises(bugmill.FormatError, match=r"vectors\.bin"):
        published.look_up_vectors(path, VOCABULARY, 0)


@pytest.mark.slow
def test_model_records_its_published_vectors_and_loads_without_them(tmp_path):
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", "triage", REPORTS)
    spec = f"glove:{write_vectors(tmp_path / 'tiny.txt', header=False)}"
    bugmill.vectors(snapshot, tmp_path / "saved", embedding=spec, preset="paper")
    options = {"model": "cnn", "preset": "paper", "epochs": 1, "device": "cpu"}
    bugmill.train(snapshot, tmp_path / "direct", embedding=spec, **options)
    (tmp_path / "tiny.txt").unlink()
    bugmill.train(snapshot, tmp_path / "converted", embedding=f"vectors:{tmp_path / 'saved'}", **options)
    direct, converted = (bugmill.load_model(tmp_path / name) for name in ("direct", "converted"))
    assert "glove:tiny.txt" in direct.info["variant"]
    assert direct.rank(REPORTS[:3]) == converted.rank(REPORTS[:3])
