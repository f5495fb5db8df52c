"""Default models, embeddings and caveats in training."""

import pytest

import bugmill
from tests.models import snapshots
from tests.models.small_models import train_small_model

REPORTS = snapshots.make_reports(160)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return snapshots.write_snapshot(tmp_path_factory.mktemp("networks"), "triage", REPORTS)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"embedding": "random"}, {"preset": "lee"}])
@pytest.mark.usefixtures("gensim")
def test_network_option_makes_the_cnn_the_default_model(snapshot, tmp_path, options):
    assert bugmill.train(snapshot, tmp_path, epochs=1, set={"filters": 4}, **options).model == "cnn"


def test_stemming_model_rejects_vectors_of_whole_words(snapshot, tmp_path):
    bugmill.vectors(snapshot, tmp_path / "vectors", embedding="random")
    with pytest.raises(bugmill.UsageError, match="reads stems"):
        train_small_model(
            snapshot, tmp_path / "model", "cnn-da", embedding=f"vectors:{tmp_path / 'vectors'}", set={}
        )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options", "expected_text"),
    [
        ("cnn", {"embedding": "skipgram"}, "skip-gram"),
        ("tree", {"set": {}}, "CART"),
        ("svm", {"set": {"refit": True}}, "validation rows"),
    ],
)
@pytest.mark.usefixtures("gensim")
def test_result_notes_include_the_caveats_of_the_model(snapshot, tmp_path, model, options, expected_text):
    train_small_model(snapshot, tmp_path / "model", model, **options)
    assert expected_text in bugmill.evaluate(tmp_path / "model", snapshot, tmp_path / "result").notes[-1]


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_unwritable_cache_is_an_error_only_if_configured(snapshot, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BUGMILL_CACHE", str(tmp_path / "file"))
    with pytest.raises(bugmill.UsageError, match="BUGMILL_CACHE"):
        train_small_model(snapshot, tmp_path / "model", embedding="skipgram")
    monkeypatch.delenv("BUGMILL_CACHE")
    monkeypatch.setattr("bugmill.common.cache.user_cache_path", lambda name: tmp_path / "file")
    assert train_small_model(snapshot, tmp_path / "model", embedding="skipgram").history
