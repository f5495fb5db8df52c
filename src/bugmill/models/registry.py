"""The registry of models. A model's module and its libraries are imported on first use."""

from functools import cache
from pkgutil import resolve_name

from bugmill.common import extras
from bugmill.errors import UsageError
from bugmill.models.base import Model
from bugmill.models.openmp import limit_openmp_spinning
from bugmill.tasks import TASKS

MODELS = {
    "triage": {
        "ranker": "triage.ranker:FixerRanker",
        "text": "triage.text:KernelTextModel",
        "cnn": "triage.cnn:Cnn",
        "onehot-cnn": "triage.onehot_cnn:OneHotCnn",
        "cnn-da": "triage.cnn_da:CnnDa",
        "deeptriage": "triage.deeptriage:DeepTriage",
        "svm": "triage.svm:LinearSvm",
        "naive-bayes": "triage.naive_bayes:NaiveBayes",
        "tree": "triage.tree:DecisionTree",
        "knn": "triage.knn:NearestNeighbors",
        "elm": "triage.elm:ExtremeLearningMachine",
        "reporter": "triage.rules:ReporterRule",
        "recent": "triage.rules:RecentFixersRule",
    },
    "pairs": {
        "ranker": "pairs.ranker:PairClassifier",
        "dbr-cnn": "pairs.dbr_cnn:DbrCnn",
        "siamese-cnn": "pairs.dbr_cnn:SiameseCnn",
        "vsm": "pairs.vsm:VectorSpaceModel",
        "clustering": "pairs.clustering:Clustering",
        "time-gap": "pairs.time_gap:TimeGap",
    },
    "retrieval": {
        "ranker": "retrieval.ranker:DuplicateRanker",
        "rep": "retrieval.rep:Rep",
        "bm25": "retrieval.bm25:Bm25",
        "tfidf": "retrieval.tfidf:Tfidf",
        "dense": "retrieval.dense:Dense",
        "dbr-cnn": "retrieval.dbr_cnn:DbrCnnReranker",
    },
}
"""The location of each class under `bugmill.models`, by task name and stored model name."""


def resolve_model_name(task: str, name: str | None) -> str:
    """Return `name`, or the default model of `task` for None. Raises `UsageError` if either is unknown."""
    if task not in MODELS:
        raise UsageError(f"There are no {task} models; use a snapshot of {' or '.join(MODELS)}.")
    if name is not None and name not in MODELS[task]:
        raise UsageError(f"There is no {task} model {name!r}; choose one of {', '.join(MODELS[task])}.")
    return name or TASKS[task].default_model


def load_model_class(task: str, name: str | None = None) -> type[Model]:
    """Import and return the class of the model `name`, or of the default model of `task`."""
    name = resolve_model_name(task, name)
    return _import_model_class(MODELS[task][name])


@cache
def _import_model_class(location: str) -> type[Model]:
    with extras.translate_import_errors(), limit_openmp_spinning():
        model_type: type[Model] = resolve_name(f"bugmill.models.{location}")
    return model_type
