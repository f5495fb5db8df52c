"""Presets and `--set`."""

import json

import pytest

import bugmill
from bugmill.models.base import TrainingOptions
from bugmill.models.registry import load_model_class
from bugmill.models.settings import flatten_settings
from tests.models import snapshots
from tests.models.small_models import train_small_model

REPORTS = snapshots.make_reports(160)


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return snapshots.write_snapshot(tmp_path_factory.mktemp("networks"), "triage", REPORTS)


def test_paper_preset_matches_table_2_of_the_paper():
    expected = {
        "epochs": 20,
        "batch_size": 32,
        "min_rate": 1e-4,
        "max_rate": 5e-3,
        "decay_epochs": 2.5,
        "l2": 0.1,
        "dropout": 0.5,
        "dimensions": 300,
        "heights": (3, 4, 5),
        "filters": 256,
        "clean": True,
        "label_smoothing": 0,
        "weight_decay": 0,
        "word_dropout": 0,
        "filter_dropout": 0,
        "row_wise": False,
    }
    settings = load_model_class("triage", "cnn").resolve_settings(TrainingOptions(preset="paper"))
    assert flatten_settings(settings).items() >= expected.items()


def test_settings_are_parsed_from_text_stored_and_named_in_the_variant(snapshot, tmp_path):
    text_settings = {"heights": "2, 3", "filters": "8", "clean": "False", "l2": "1e-2"}
    train_small_model(snapshot, tmp_path, preset="paper", set=text_settings, epochs=1, patience=None)
    info = bugmill.load_model(tmp_path).info
    assert info["variant"] == "cnn (paper, random, clean=False, epochs=1, filters=8, heights=(2, 3), l2=0.01)"
    assert (info["settings"]["heights"], info["settings"]["schedule"]["max_rate"]) == ([2, 3], 5e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "other"}, "paper or lee"),
        ({"set": {"filter": 3}}, "no setting 'filter'"),
        ({"set": {"filters": 2.5}}, "whole number from 1"),
        ({"set": {"filters": True}}, "whole number"),
        ({"set": {"dropout": "nan"}}, "a number from 0"),
        ({"set": {"heights": []}}, "list of up to 16"),
        ({"set": {"clean": "maybe"}}, "true or false"),
        ({"model": "onehot-cnn", "set": {"dimensions": 10}}, "`region` .3. times"),
    ],
)
def test_train_rejects_invalid_settings_and_writes_nothing(snapshot, tmp_path, options, message):
    with pytest.raises(bugmill.UsageError, match=message):
        train_small_model(snapshot, tmp_path / "model", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "paper", "set": {"vector_pace": 0}},
        {"embedding": "glove:vectors.txt", "set": {"dimensions": 50}},
        {"embedding": "elmo:weights.hdf5", "set": {"word_dropout": 0.5}},
    ],
)
def test_train_rejects_a_setting_without_effect(snapshot, tmp_path, options):
    with pytest.raises(bugmill.UsageError, match="does nothing"):
        train_small_model(snapshot, tmp_path, **options)


def test_learning_rate_never_rises_and_all_removes_a_limit():
    settings = load_model_class("triage", "cnn").resolve_settings(
        TrainingOptions(settings={"max_rate": 1e-5, "max_tokens": "all"})
    )
    assert (settings.schedule.compute_learning_rate(9), settings.tokenizer.max_tokens) == (1e-5, None)


def test_option_identity_keeps_the_keys_and_order_that_trial_ids_depend_on():
    identity = TrainingOptions(seed=3, preset="paper", settings={"l2": 1, "clean": False}).describe_identity()
    assert json.dumps(identity) == (
        '{"seed": 3, "preset": "paper", "set": {"clean": false, "l2": 1}, '
        '"embedding": "skipgram", "encoder": null}'
    )
