"""Contextual encoders, from small files in their real formats."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch

import bugmill
from bugmill.embeddings import elmo
from bugmill.embeddings.embedding import Embedding
from tests.conftest import skip_or_fail
from tests.models import snapshots

pytestmark = [pytest.mark.slow, pytest.mark.integration]
CPU = torch.device("cpu")
REPORTS = snapshots.make_reports(100)
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def elmo_directory(shared, tmp_path):
    return shutil.copytree(shared / "data/elmo-reference", tmp_path / "elmo", copy_function=shutil.copyfile)


def test_elmo_matches_the_reference_outputs(elmo_directory):
    model, lstm_states = elmo.Elmo(*elmo.find_model_files(elmo_directory)), {}
    streams = json.loads((elmo_directory / "sentences.json").read_text())
    for index, sentences in enumerate(zip(*streams, strict=True)):
        words = [sentence.split() for sentence in sentences]
        for stream, (stateful, stateless) in enumerate(
            zip(model(words, lstm_states), model(words), strict=True)
        ):
            with h5py.File(elmo_directory / f"lm_embeddings_{stream}.hdf5") as file:
                expected = np.concatenate(file[str(index)][()], -1)
            np.testing.assert_allclose(stateful[:, 2], expected, rtol=1e-6, atol=1e-6)
            assert np.allclose(stateless[:, 2], expected, atol=1e-6) == (index == 0)


def test_load_features_rejects_incomplete_or_mismatched_elmo_files(elmo_directory):
    options = elmo_directory / "options.json"
    options.write_text(options.read_text().replace('"n_layers": 2', '"n_layers": 3'))
    with pytest.raises(bugmill.FormatError, match="one ELMo"):
        Embedding.parse(f"elmo:{elmo_directory}").load_features(CPU)
    options.unlink()
    with pytest.raises(bugmill.FormatError, match="side by side"):
        Embedding.parse(f"elmo:{elmo_directory / 'lm_weights.hdf5'}").load_features(CPU)


@pytest.mark.parametrize(
    ("task", "model"), [("triage", "cnn"), ("triage", "deeptriage"), ("pairs", "dbr-cnn")]
)
def test_network_learns_a_scalar_mix_of_cached_elmo_layers(
    elmo_directory, tmp_path, monkeypatch, task, model
):
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", task, REPORTS)
    options = {"model": model, "embedding": f"elmo:{elmo_directory}", "epochs": 2, "device": "cpu"}
    first = bugmill.train(snapshot, tmp_path / "first", **options)
    monkeypatch.setattr("bugmill.embeddings.contextual_features.ContextualFeatures._encode_and_cache", None)
    assert bugmill.train(snapshot, tmp_path / "again", **options).validation_score == first.validation_score
    scalar_mix = bugmill.load_model(first.path).network.encoder.embedding
    assert scalar_mix.layer_logits.shape == (3,)
    assert scalar_mix.layer_logits.all()
    assert scalar_mix.projection.shape == (32, 200 if model == "deeptriage" else 300)


def test_changed_encoder_and_features_larger_than_the_cache_are_rejected(
    elmo_directory, tmp_path, monkeypatch
):
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", "triage", REPORTS)
    options = {"model": "cnn", "embedding": f"elmo:{elmo_directory}", "epochs": 1}
    model = bugmill.load_model(bugmill.train(snapshot, tmp_path / "model", **options).path)
    queries = [{"summary": ""}, {"summary": "💥 \ud800 " + "x" * 99}, REPORTS[0]]
    assert [len(ranking.people) for ranking in model.rank(queries)] == [3, 3, 3]
    with (elmo_directory / "options.json").open("a") as file:
        file.write("\n")
    with pytest.raises(bugmill.FormatError, match="not the encoder"):
        bugmill.load_model(tmp_path / "model")
    monkeypatch.setenv("BUGMILL_CACHE_GB", "0.00001")
    with pytest.raises(bugmill.UsageError, match="BUGMILL_CACHE_GB"):
        bugmill.train(snapshot, tmp_path / "model", **options)


def test_hub_encoder_is_independent_of_the_batch_and_trains_a_network(tmp_path):
    try:
        features = Embedding.parse(f"hf:{MINILM}").load_features(CPU)
    except bugmill.BugmillError:
        skip_or_fail(f"needs to download {MINILM}")
    unbatched, batched = (
        features.encoder([["Disk", "full"], *others])[0] for others in ([], [["long"] * 600])
    )
    assert unbatched.shape == (4, 7, 384)
    torch.testing.assert_close(unbatched, batched, atol=1e-4, rtol=1e-4)
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", "triage", REPORTS)
    bugmill.train(snapshot, tmp_path / "model", model="cnn", embedding=f"hf:{MINILM}", epochs=6, patience=6)
    result = bugmill.evaluate(tmp_path / "model", snapshot, tmp_path / "result")
    assert result.metrics["top_1"] > 0.8
    assert "hf:all-MiniLM-L6-v2" in result.variant
