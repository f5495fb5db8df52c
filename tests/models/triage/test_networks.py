"""Behavior that is specific to one triage network."""

import json
from datetime import timedelta

import numpy as np
import pytest
import torch

import bugmill
from bugmill.models.rows import ReportAtCreation
from bugmill.snapshot import Snapshot
from tests.models import snapshots
from tests.models.small_models import SMALL_SETTINGS, read_weights, train_small_model

REPORTS = snapshots.make_reports(160)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return snapshots.write_snapshot(tmp_path_factory.mktemp("networks"), "triage", REPORTS)


def test_l2_penalty_shrinks_the_output_layer(snapshot, tmp_path):
    unpenalized, penalized = (
        train_small_model(snapshot, tmp_path / str(l2), preset="paper", set=SMALL_SETTINGS | {"l2": l2})
        for l2 in (0, 5)
    )
    assert np.linalg.norm(read_weights(penalized)["output.weight"]) < np.linalg.norm(
        read_weights(unpenalized)["output.weight"]
    )


def test_one_hot_cnn_equals_conv1d_over_one_hot_words(snapshot, tmp_path):
    model = bugmill.load_model(
        train_small_model(snapshot, tmp_path, "onehot-cnn", set={"dimensions": 12}).path, device="cpu"
    )
    encoder, corpus = (
        model.network.encoder,
        model.reader.create_corpus([ReportAtCreation.from_record(REPORTS[0])]),
    )
    table = encoder.embedding.table.detach()
    one_hot = torch.eye(len(table))[corpus.documents[0]].T
    expected = torch.nn.functional.conv1d(one_hot, table.view(-1, 3, 4).permute(2, 0, 1), encoder.bias).amax(
        1
    )
    torch.testing.assert_close(encoder(corpus, next(corpus.iterate_batches()))[0], expected)


@pytest.mark.slow
def test_cnn_da_follows_a_change_of_fixer_that_the_text_does_not_show(tmp_path):
    def get_fixer(index):
        return "dev02" if index >= 75 else "dev01"

    reports = [
        report
        | {"summary": "disk", "description": "", "fixer": get_fixer(index)}
        | {name: report[name] + timedelta(days=20 * index) for name in ("created_at", "known_at")}
        for index, report in enumerate(REPORTS)
    ]
    snapshot = snapshots.write_snapshot(tmp_path / "snapshot", "triage", reports)
    for model, expected_fixer in (("cnn", "dev01"), ("cnn-da", "dev02")):
        settings = SMALL_SETTINGS | {"max_rate": 0.05}
        loaded = bugmill.load_model(train_small_model(snapshot, tmp_path / "model", model, set=settings).path)
        assert loaded.with_history(Snapshot.open(snapshot)).rank(reports[-1:])[0].people[0] == expected_fixer


def test_cnn_da_without_dates_adds_a_note(tmp_path):
    undated = [report | {"created_at": None, "known_at": None} for report in REPORTS]
    result = train_small_model(
        snapshots.write_snapshot(tmp_path / "snapshot", "triage", undated), tmp_path / "model", "cnn-da"
    )
    assert "without activity" in result.notes[0]
    assert json.loads((result.path / "model.json").read_text())["settings"]["activity_weight"] == 0
