import pytest

from bugmill.models.pairs import features as pair_features
from bugmill.models.retrieval import features as retrieval_features
from bugmill.models.similarity.default_weights import get_overlap_notes, load_defaults
from bugmill.snapshot import Snapshot


@pytest.mark.parametrize("has_encoder", [True, False])
@pytest.mark.parametrize(("task", "features"), [("retrieval", retrieval_features), ("pairs", pair_features)])
def test_default_weights_cover_the_current_features(task, features, has_encoder):
    assert tuple(load_defaults(task, has_encoder=has_encoder)["weights"]) == features.FEATURE_NAMES


@pytest.mark.parametrize(
    ("test_from", "note_count"), [("2014-01-01T00:00Z", 1), (None, 1), ("2016-01-01T00:00Z", 0)]
)
def test_a_note_says_when_the_defaults_may_have_seen_test_rows(tmp_path, test_from, note_count):
    snapshot = Snapshot(tmp_path, {"projects": ["HDFS", "OTHER"], "test_from": test_from})
    notes = get_overlap_notes("retrieval", snapshot)
    assert len(notes) == note_count
    assert all("fitted on HDFS up to 2015" in note for note in notes)
    assert get_overlap_notes("pairs", snapshot) == ()
