"""Named features, and adding one as docs/fixers.md describes."""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest

import bugmill
from bugmill.models.rows import ReportAtCreation
from bugmill.models.triage.ranker import feature_set
from bugmill.models.triage.ranker.candidates import generate_candidates
from bugmill.models.triage.ranker.features import extract_features
from bugmill.models.triage.ranker.index_builder import load_triage_index
from bugmill.models.triage.ranker.neighborhoods import NEIGHBORHOODS, Neighbors
from bugmill.models.triage.ranker.person_features import PERSON_FEATURES
from bugmill.models.triage.ranker.query import Query
from tests.models.triage.ranker import project
from tests.models.triage.ranker.project import DAY, REPORTS, TEST_REPORTS


def compute_features(index, report, features):
    candidates = generate_candidates(Query(index, ReportAtCreation.from_record(report)), features)
    return candidates.names, extract_features(candidates, features)


@pytest.fixture
def next_feature_set_path(ranker, tmp_path, monkeypatch):
    """Register a person feature and a neighborhood, and list them in a new feature set."""

    def find_first_report(query):
        rows = np.arange(min(query.log.report_count, 1))
        return Neighbors(rows, np.ones(len(rows)))

    monkeypatch.setitem(PERSON_FEATURES, "name_length", lambda each: np.array(list(map(len, each.names))))
    monkeypatch.setitem(NEIGHBORHOODS, "first_report", find_first_report)
    config = deepcopy(ranker.feature_set.config)
    config["person_features"]["name_length"] = {"center": 5, "scale": 2, "prior_weights": [0]}
    config["neighborhoods"]["first_report"] = {
        "family": "time",
        "prior_log_weight": 0,
        "self_fix_prior_weight": 0,
    }
    directory = shutil.copytree(feature_set.DIRECTORY, tmp_path / "feature_sets")
    monkeypatch.setattr(feature_set, "DIRECTORY", directory)
    path = directory / f"{ranker.feature_set.version + 1}.json"
    path.write_text(json.dumps(config))
    return path


def test_features_have_their_hand_computed_values(tmp_path):
    start = REPORTS[0]["created_at"]
    fixed = REPORTS[0] | {"reporter": "user07", "fixer": "dev01", "known_at": start + DAY}
    index = load_triage_index(project.write_snapshot(tmp_path, [fixed], []))
    report = {"summary": "see A-0", "reporter": "user08", "created_at": start + 2 * DAY}
    names, features = compute_features(index, report, feature_set.load_feature_set(1))
    assert names == ["user08", "dev01", "user07"]
    vote = 0.5 ** (1 / 2)  # The fix is one day old, and the half-life is two days.
    assert features.get_column("cited.fix.2d") == pytest.approx([0, vote / (vote + 0.5), 0])
    assert features.get_column("cited.filing.2d") == pytest.approx([0, 0, 0.5])
    assert features.get_column("log_tenure_days") == pytest.approx((np.log([1, 2, 3]) - 5.85) / 1.3)
    assert features.get_column("log_event_count[1]") == pytest.approx(np.log([1, 2, 1]) / 1.5 - 1)


def test_a_new_feature_set_leaves_a_stored_model_unchanged(ranker, model_path, next_feature_set_path):
    reloaded = bugmill.load_model(model_path)
    assert feature_set.load_latest_feature_set().version == reloaded.feature_set.version + 1
    assert reloaded.advise(TEST_REPORTS[:10]) == ranker.advise(TEST_REPORTS[:10])


def test_a_new_model_uses_and_requires_the_new_feature_set(snapshot, tmp_path, next_feature_set_path):
    path = bugmill.train(snapshot.path, tmp_path / "model", set={"lessons": 40}).path
    model = bugmill.load_model(path)
    report = {"summary": "disk block replica", "reporter": "user07", "created_at": REPORTS[20]["created_at"]}
    names, features = compute_features(model.index, report, model.feature_set)
    assert features.get_column("name_length").tolist() == [(len(name) - 5) / 2 for name in names]
    assert names[features.get_column("first_report.filing.720d").argmax()] == REPORTS[0]["reporter"]
    assert model.rank([report | {"created_at": None}])[0].people[0] == "dev01"

    next_feature_set_path.unlink()
    with pytest.raises(bugmill.FormatError, match=f"feature set {next_feature_set_path.stem}.*upgrade"):
        bugmill.load_model(path)


def test_a_feature_must_have_one_prior_weight_per_column(ranker, next_feature_set_path, monkeypatch):
    monkeypatch.setitem(PERSON_FEATURES, "name_length", lambda candidates: np.zeros((len(candidates), 2)))
    with pytest.raises(ValueError, match=r"'name_length' has 2 columns.* 1 prior_weights"):
        compute_features(ranker.index, REPORTS[-1], feature_set.load_latest_feature_set())


@pytest.mark.parametrize(
    ("registry", "name"), [(PERSON_FEATURES, "name_length"), (NEIGHBORHOODS, "first_report")]
)
def test_an_unregistered_feature_is_named_in_the_error(
    ranker, next_feature_set_path, monkeypatch, registry, name
):
    monkeypatch.delitem(registry, name)
    with pytest.raises(ValueError, match=f"lists '{name}', which is not in"):
        compute_features(ranker.index, REPORTS[-1], feature_set.load_latest_feature_set())


def test_get_column_rejects_an_unknown_name(ranker):
    _, features = compute_features(ranker.index, REPORTS[-1], ranker.feature_set)
    with pytest.raises(ValueError, match=r"no column 'log_event_count'.*NAME\[INDEX\]"):
        features.get_column("log_event_count")
