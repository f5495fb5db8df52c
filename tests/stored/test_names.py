"""The stored names and orders. A failure here means a new format: add a migration before changing a value."""

import json
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np
import pytest

import bugmill
from bugmill import snapshot
from bugmill.models.base import ModelState
from bugmill.models.fields import encode_reports, extract_word_bigrams, extract_words, order_fields
from bugmill.models.fingerprints import compute_fingerprints
from bugmill.models.migrations import migrate_state
from bugmill.models.retrieval.rep import Rep
from bugmill.models.rows import ReportAtCreation
from bugmill.models.settings import (
    bounded_field,
    decode_settings,
    encode_settings,
    flatten_settings,
    override_settings,
)
from bugmill.models.similarity.text_features import RANKER_FIELDS
from bugmill.models.triage.ranker import feature_set, text_search
from bugmill.models.triage.ranker.activity import EventKind
from tests.stored import archive
from tests.stored.conftest import ARCHIVE_PATHS, unpack_archive


@pytest.fixture(scope="module")
def latest_archive(tmp_path_factory):
    return unpack_archive(ARCHIVE_PATHS[-1], tmp_path_factory.mktemp("latest"))


def read_migrated_state(path):
    info = json.loads((path / "model.json").read_text())
    with np.load(path / "weights.npz") as arrays:
        state = ModelState(info["settings"], json.loads((path / "tables.json").read_text()), dict(arrays))
    return migrate_state(state, info["task"], info["model"], info["versions"]["bugmill"])


def test_every_model_encodes_the_state_that_it_was_loaded_from(latest_archive):
    for name in latest_archive.expected["models"]:
        path = latest_archive.directory / "models" / name
        model = bugmill.load_model(path)
        state = model.export_state()
        assert json.loads(json.dumps(state.settings)) == model.info["settings"], name
        stored_state = read_migrated_state(path)
        assert state.tables == stored_state.tables, name
        np.testing.assert_equal(state.arrays, stored_state.arrays, err_msg=name)


@pytest.mark.parametrize("model", ["ranker", "cnn"])
def test_train_writes_the_stored_keys(latest_archive, tmp_path, model):
    def list_keys(path):
        info = json.loads((path / "model.json").read_text())
        state = read_migrated_state(path)
        return list(info), [list(epoch) for epoch in info["history"]], set(state.tables), set(state.arrays)

    archive.train_small_model(latest_archive.directory / "triage", tmp_path, model=model, embedding="random")
    assert list_keys(tmp_path) == list_keys(latest_archive.directory / "models/triage" / model)


def test_a_setting_is_stored_and_overridden_by_its_declared_name():
    @dataclass(frozen=True)
    class RenamedSettings:
        prefix_token_count: int = bounded_field("opening", 0, 0, 100)

    settings = override_settings(RenamedSettings(), {"opening": "16"})
    assert settings.prefix_token_count == 16
    assert flatten_settings(settings) == encode_settings(settings) == {"opening": 16}
    assert decode_settings(RenamedSettings(), {"opening": 16}) == settings


def test_a_setting_must_declare_its_name():
    @dataclass(frozen=True)
    class UnnamedSettings:
        depth: int = 0

    with pytest.raises(TypeError, match=r"UnnamedSettings\.depth has no `name`"):
        encode_settings(UnnamedSettings())


@pytest.mark.parametrize(("version", "expected_hash"), [(1, "460e518e1a523f8a")])
def test_a_released_feature_set_of_the_fixer_ranker_is_unchanged(version, expected_hash):
    content = json.dumps(feature_set.load_feature_set(version).config)
    assert sha256(content.encode()).hexdigest()[:16] == expected_hash


def test_the_fixer_ranker_keeps_the_numbers_of_its_event_kinds():
    assert list(EventKind) == list(range(8))
    assert ", ".join(kind.name for kind in EventKind) == (
        "SELF_FIX, FIX, FILING, FIRST_RESPONSE, LATER_RESPONSE, REPEAT_RESPONSE, REPORTER_RESPONSE, "
        "ASSIGNMENT"
    )


def test_the_fixer_ranker_keeps_the_order_of_its_weight_factors():
    """The expected values are those of release 0.3.0."""
    factors = feature_set.load_feature_set(1).vote_factors
    assert factors.shape == (560, 87)
    assert np.flatnonzero(factors[0]).tolist() == [14, 17, 27, 50, 75]
    assert np.flatnonzero(factors[-1]).tolist() == [10, 24, 32, 65, 83]
    assert sha256(factors.astype("<f4").tobytes()).hexdigest()[:16] == "1e1e7fba1743b0c0"


def test_term_kinds_keep_their_numbers():
    unordered = {1: ("bigrams", extract_word_bigrams), 0: ("words", extract_words)}
    assert list(order_fields(unordered)) == ["words", "bigrams"]
    assert list(text_search.FIELDS) == ["words", "summary", "identifiers", "tags", "components", "project"]
    assert list(Rep.fields) == ["unigrams", "bigrams"]
    assert ", ".join(RANKER_FIELDS) == (
        "words, phrases, letters, names, frames, "
        "project, components, versions, reporter, type, priority, severity"
    )


def test_term_hashes_and_row_fingerprints_keep_their_values():
    """The expected values are those of release 0.3.0."""
    hashes = encode_reports(RANKER_FIELDS, [ReportAtCreation(summary="disk", severity="Major")]).hashes
    assert hashes.tolist() == [3571372759499488496, 3571372759499488498, 17200264750302798235]
    filing_times = {"A-1": datetime(2020, 1, 1, tzinfo=UTC), "A-2": None}
    row_hashes = compute_fingerprints([("A-1",), ("A-2", "A-1")], filing_times)
    assert row_hashes.tolist() == [7196405302919560417, 17307638320580842950]


def test_a_report_has_an_attribute_for_each_snapshot_column():
    assert {field.name for field in fields(ReportAtCreation)} == set(snapshot.FILED.names)
