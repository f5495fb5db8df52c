"""The classical triage baselines."""

import numpy as np
import pytest
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from bugmill.models.base import ModelState, TrainingOptions
from bugmill.models.migrations import migrate_state
from bugmill.models.registry import load_model_class
from bugmill.snapshot import Snapshot
from tests.models import snapshots

MODEL_NAMES = ["svm", "naive-bayes", "tree", "knn", "elm"]
REPORTS = [
    report | {"fixer": f"{report['fixer']}-{index % 4}"}
    for index, report in enumerate(snapshots.make_reports(150))
]
SPLITS = snapshots.split_reports(REPORTS)
NEW_FIXER_REPORTS = [report | {"fixer": "dev09"} for report in SPLITS["valid"]]


@pytest.fixture(scope="module")
def fit_model(tmp_path_factory):
    snapshot = Snapshot.open(
        snapshots.write_snapshot(tmp_path_factory.mktemp("s"), "triage", REPORTS, valid=NEW_FIXER_REPORTS)
    )
    return lambda name, **settings: load_model_class("triage", name).fit(
        snapshot, TrainingOptions(settings=settings)
    )[0]


def vectorize_split(model, split):
    return model.tfidf.transform(
        [f"{report['summary']}\n{report['description']}" for report in SPLITS[split]]
    )


def predict_scores(model):
    rankings = model.rank(SPLITS["test"], None)
    return np.array(
        [[ranking.scores[ranking.people.index(person)] for person in model.people] for ranking in rankings]
    )


def fit_reference(reference, model):
    return reference.fit(vectorize_split(model, "train"), [report["fixer"] for report in SPLITS["train"]])


@pytest.mark.parametrize("name", MODEL_NAMES)
def test_rank_returns_every_class_and_only_refit_uses_validation_rows(fit_model, name):
    size_settings = {"hidden": 64} if name == "elm" else {}
    fixers = {report["fixer"] for report in SPLITS["train"]}
    for settings, expected in (({}, fixers), ({"refit": True}, fixers | {"dev09"})):
        for ranking in fit_model(name, **size_settings, **settings).rank(
            [{"summary": "disk"}, {"summary": "unheard"}], None
        ):
            assert set(ranking.people) == expected


def test_naive_bayes_matches_scikit_learn(fit_model):
    model = fit_model("naive-bayes", smoothing=0.1)
    expected = fit_reference(MultinomialNB(alpha=0.1), model).predict_joint_log_proba(
        vectorize_split(model, "test")
    )
    assert predict_scores(model) == pytest.approx(expected, abs=1e-4)


def test_knn_matches_scikit_learn(fit_model):
    model = fit_model("knn", neighbours=7, power=2)
    reference = KNeighborsClassifier(7, metric="cosine", weights=lambda distances: (1 - distances) ** 2)
    expected, actual = (
        fit_reference(reference, model).predict_proba(vectorize_split(model, "test")),
        predict_scores(model),
    )
    assert actual / actual.sum(1, keepdims=True) == pytest.approx(expected, abs=1e-5)


def test_tree_without_shrinkage_matches_scikit_learn(fit_model):
    model = fit_model("tree", leaves=2, shrinkage=0.001)
    stump = DecisionTreeClassifier(max_leaf_nodes=2)
    stump.fit(vectorize_split(model, "train").sign(), [report["fixer"] for report in SPLITS["train"]])
    assert predict_scores(model) == pytest.approx(
        stump.predict_proba(vectorize_split(model, "test").sign()), abs=1e-4
    )


def test_tree_gives_every_class_a_positive_probability(fit_model):
    probabilities = predict_scores(fit_model("tree"))
    assert probabilities.min() > 0
    assert probabilities.sum(1) == pytest.approx(1)


def test_svm_weights_shrink_with_lower_cost(fit_model):
    low, high = (np.linalg.norm(fit_model("svm", cost=cost).arrays["weights"]) for cost in (0.01, 1))
    assert low < high / 2


def test_svm_state_of_the_first_release_predicts_after_migration():
    arrays = {"idf": [1, 1], "weights": [[2, -1], [0, 3]], "biases": [0.5, 0]}
    state = ModelState(
        {"tokenizer": {"max_tokens": None, "drop_stop_words": False}, "cost": 0.5},
        {"terms": ["disk", "font"], "people": ["dev01", "dev02"]},
        {name: np.array(values, np.float32) for name, values in arrays.items()},
    )
    state = migrate_state(state, "triage", "svm", "0.1.0")
    [ranking] = load_model_class("triage", "svm").restore(state, None).rank([{"summary": "Disk"}])
    assert (ranking.people, ranking.scores) == (("dev01", "dev02"), (2.5, -1))
