"""Sentence encoders: accuracy, caching, offline use and invalid files."""

import os
import shutil
import socket

import numpy as np
import pytest

import bugmill
from bugmill.embeddings.sentence_encoder import DEFAULT_ENCODER, SentenceEncoder
from tests.conftest import skip_or_fail
from tests.encoders import write_tiny_encoder
from tests.models import snapshots

pytestmark = pytest.mark.slow

TEXTS = ["disk block lost", "The NameNode hangs on restart when its journal is full. " * 3, "", "ディスク 💥"]


@pytest.fixture(scope="module")
def default_encoder():
    try:
        return SentenceEncoder.from_name(None)
    except bugmill.BugmillError:
        skip_or_fail(f"needs to download {DEFAULT_ENCODER}")


@pytest.fixture
def tiny_encoder(tmp_path):
    return write_tiny_encoder(tmp_path / "encoder")


@pytest.fixture
def snapshot_path(tmp_path):
    return snapshots.write_snapshot(tmp_path / "snapshot", "retrieval", snapshots.make_reports(40))


@pytest.fixture
def network_attempts(monkeypatch):
    """Refuses and records every attempt to use the network."""
    attempts = []

    def refuse_connection(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse_connection)
    monkeypatch.setattr(socket.socket, "connect", refuse_connection)
    return attempts


@pytest.mark.integration
def test_quantized_vectors_are_close_to_those_of_the_published_model(default_encoder):
    import torch
    from tokenizers import Tokenizer
    from transformers import BertModel

    network = BertModel.from_pretrained(default_encoder.model_directory)
    tokenizer = Tokenizer.from_file(f"{default_encoder.model_directory}/tokenizer.json")
    tokenizer.no_padding()
    for text, actual in zip(TEXTS, default_encoder.encode(TEXTS), strict=True):
        token_vectors = network(torch.tensor([tokenizer.encode(text).ids])).last_hidden_state[0]
        expected = token_vectors.mean(0).detach().numpy()
        assert actual @ expected / np.linalg.norm(expected) > 0.97


def test_another_architecture_runs_on_pytorch_with_its_own_pooling(tiny_encoder, tmp_path):
    import torch
    from transformers import DistilBertConfig, DistilBertModel

    network = DistilBertModel(DistilBertConfig(vocab_size=200, dim=16, hidden_dim=16, n_layers=1, n_heads=2))
    network.eval().save_pretrained(tmp_path)
    shutil.copy(f"{tiny_encoder}/tokenizer.json", tmp_path)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    cls_vector = network(torch.tensor([[1, 3, 2]])).last_hidden_state[0, 0].detach().numpy()
    [actual] = SentenceEncoder.from_name(str(tmp_path)).encode(["disk"])
    assert actual == pytest.approx(cls_vector / np.linalg.norm(cls_vector), abs=1e-3)


@pytest.mark.integration
def test_a_downloaded_encoder_is_restored_without_the_network(default_encoder, network_attempts):
    assert SentenceEncoder.restore(default_encoder.describe_identity()) == default_encoder
    assert network_attempts == []


def test_encoder_none_needs_no_network(snapshot_path, network_attempts, tmp_path):
    bugmill.train(snapshot_path, tmp_path / "model", encoder="None")
    assert bugmill.evaluate(tmp_path / "model", snapshot_path, tmp_path / "result").metrics["recall_5"] == 1
    assert network_attempts == []
    with pytest.raises(bugmill.UsageError, match="encoder"):
        bugmill.train(snapshot_path, tmp_path / "dense", model="dense", encoder="none")


def test_a_failed_download_is_reported_and_leaves_no_model(snapshot_path, cli, tmp_path):
    offline_environment = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": os.fspath(tmp_path / "hub")}
    process = cli("train", snapshot_path, "--out", tmp_path / "model", env=offline_environment)
    message = " ".join(process.stderr.split())
    assert (process.returncode, (tmp_path / "model").exists()) == (1, False)
    assert "all-MiniLM-L6-v2 is not on this machine and could not be downloaded" in message
    assert "--encoder none" in message


def test_vectors_are_independent_of_the_batch_and_cached_by_content(tiny_encoder, tmp_path, monkeypatch):
    encoder = SentenceEncoder.from_name(tiny_encoder)
    other_encoder = SentenceEncoder.from_name(write_tiny_encoder(tmp_path / "other", seed=1))
    vectors = encoder.encode_cached(TEXTS)
    np.testing.assert_array_equal(vectors, np.concatenate([encoder.encode([text]) for text in TEXTS]))
    assert not np.array_equal(other_encoder.encode_cached(TEXTS), vectors)
    moved_encoder = SentenceEncoder.from_name(str(shutil.copytree(tiny_encoder, tmp_path / "moved")))
    monkeypatch.delattr(SentenceEncoder, "encode")
    np.testing.assert_array_equal(moved_encoder.encode_cached(TEXTS[::-1]), vectors[::-1])


def test_a_changed_damaged_or_missing_encoder_is_refused(snapshot_path, tiny_encoder, tmp_path):
    bugmill.train(snapshot_path, tmp_path / "model", encoder=tiny_encoder)
    (tmp_path / "encoder/model.safetensors").write_bytes(b"truncated")
    with pytest.raises(bugmill.FormatError, match="has changed"):
        bugmill.load_model(tmp_path / "model")
    with pytest.raises(bugmill.FormatError, match="cannot be read"):
        bugmill.train(snapshot_path, tmp_path / "model", encoder=tiny_encoder)
    for path, message in ((tmp_path, "has no config"), (tmp_path / "absent", "no file or directory")):
        with pytest.raises(bugmill.UsageError, match=message):
            bugmill.train(snapshot_path, tmp_path / "model", encoder=str(path))
