"""The decision rule, with stubbed scores. `test_refresh` covers it with trained models."""

from pathlib import Path

import pytest

import bugmill
from bugmill.deployment import promotion
from bugmill.deployment.manifest import DeployedModel

DEPLOYED = DeployedModel("old", "old", "Any text.", has_default_weights=True)


@pytest.fixture
def select_model(monkeypatch):
    """Select between `DEPLOYED` and the model "new". `deployed_mrr` may be an error to raise."""

    def select_with_mrrs(candidate_mrr, deployed_mrr, query_count=3):
        def get_mrr(model_path, *_):
            mrr = candidate_mrr if model_path.name == "new" else deployed_mrr
            if isinstance(mrr, Exception):
                raise mrr
            return mrr

        monkeypatch.setattr(promotion, "_select_unseen_queries", lambda *_: [None] * query_count)
        monkeypatch.setattr(promotion, "_compute_mrr", get_mrr)
        return promotion.select_model_to_deploy(Path(), DEPLOYED, "new", None, None)

    return select_with_mrrs


@pytest.mark.parametrize(("candidate_mrr", "expected"), [(0.49, "old"), (0.5, "new"), (0.51, "new")])
def test_candidate_is_deployed_unless_its_mrr_is_lower(select_model, candidate_mrr, expected):
    selected = select_model(candidate_mrr, 0.5)
    assert (selected.model, selected.candidate) == (expected, "new")
    assert (selected.reports, selected.candidate_mrr, selected.earlier_mrr) == (3, candidate_mrr, 0.5)
    assert selected.has_default_weights == (expected == "old")


def test_deployed_model_stays_without_unseen_queries(select_model):
    selected = select_model(1, 0, query_count=0)
    assert (selected.model, selected.candidate, selected.has_default_weights) == ("old", "new", True)


def test_deployed_model_that_cannot_be_loaded_is_replaced(select_model):
    assert select_model(0, bugmill.FormatError("Damaged.")).model == "new"


def test_temporary_failure_keeps_the_deployed_model_and_leaves_the_candidate_untested(select_model):
    selected = select_model(1, bugmill.BugmillError("No connection."))
    assert (selected.model, selected.candidate) == ("old", "old")
    assert "No connection." in selected.reason
