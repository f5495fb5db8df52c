"""The titles, descriptions and headings with which the HTML report and the web page show each task."""

from dataclasses import dataclass

from bugmill.evaluation.metrics import RECALL_CUTOFFS


@dataclass(frozen=True)
class TaskPresentation:
    title: str
    description: str
    """Describes the task and its metrics."""
    row_noun: str
    """What the rows of a split are, in the plural."""
    metric_headings: dict[str, str]
    """The heading of each metric that is shown."""
    plot_names: tuple[str, ...]
    """Keys of `report.plots.PLOT_FUNCTIONS`."""
    model_descriptions: dict[str, str]
    """A one-line description of each model."""


TRIAGE_PRESENTATION = TaskPresentation(
    title="Fixer recommendation",
    description="Each model ranks candidate fixers for a report. Top-k is the proportion of test reports "
    "whose fixer is among the first k candidates. MRR is the mean reciprocal rank of the fixer.",
    row_noun="reports",
    metric_headings={"top_1": "Top-1", "top_5": "Top-5", "top_10": "Top-10", "mrr": "MRR"},
    plot_names=("top_k", "precision_coverage", "validation_scores"),
    model_descriptions={
        "ranker": "Learned ranking of developers by past activity and the report's text",
        "text": "Kernel ridge regression on the text only",
        "cnn": "Text CNN of Zaidi et al.",
        "onehot-cnn": "CNN on one-hot words, of Johnson and Zhang",
        "cnn-da": "Text CNN weighted by developer activity, of Guo et al.",
        "deeptriage": "Recurrent network with attention, of Mani et al.",
        "svm": "TF-IDF and a linear SVM",
        "svm-refitted": "TF-IDF and a linear SVM, refitted on the latest fixes during the test period",
        "naive-bayes": "Naive Bayes on words",
        "tree": "Decision tree on words",
        "knn": "Votes of the k nearest training reports",
        "elm": "Extreme learning machine on words",
        "reporter": "Rule: the reporter, then the recent fixers",
        "recent": "Rule: the developers with the most recent fixes",
    },
)
PAIRS_PRESENTATION = TaskPresentation(
    title="Duplicate pair classification",
    description="Each model predicts whether two reports describe the same bug. Separating duplicates from "
    "random pairs is far easier than retrieving a duplicate from all earlier reports.",
    row_noun="pairs",
    metric_headings={
        "f1": "F1",
        "precision": "Precision",
        "recall": "Recall",
        "accuracy": "Accuracy",
        "auc": "AUC",
    },
    plot_names=("precision_recall", "validation_scores"),
    model_descriptions={
        "ranker": "Weighted similarity of words, identifiers, embeddings, fields and filing times",
        "dbr-cnn": "DBR-CNN of Xie et al.",
        "siamese-cnn": "DBR-CNN on the text only",
        "vsm": "Cosine similarity of TF-IDF vectors",
        "clustering": "Text similarity and graph clustering, of Jalbert and Weimer",
    },
)
RETRIEVAL_PRESENTATION = TaskPresentation(
    title="Duplicate retrieval",
    description="Each model ranks all earlier reports for a new one. Of the reports that have an earlier "
    "duplicate, Recall@k is the proportion with one among the first k results, and Detected the proportion "
    "whose first result is correctly flagged as a duplicate. False alarms is the proportion of the other "
    "reports whose first result is flagged.",
    row_noun="reports",
    metric_headings={
        **{f"recall_{k}": f"Recall@{k}" for k in RECALL_CUTOFFS},
        "mrr": "MRR",
        "map": "MAP",
        "detected": "Detected",
        "false_alarms": "False alarms",
    },
    plot_names=("recall_at_k",),
    model_descriptions={
        "ranker": "Lexical and embedding search, then a learned reranker",
        "rep": "REP of Sun et al.: tuned BM25F with fields",
        "bm25": "BM25, as in a tracker's search",
        "tfidf": "Cosine similarity of TF-IDF vectors",
        "dense": "Cosine similarity of sentence embeddings",
        "dbr-cnn": "BM25, reranked by DBR-CNN of Xie et al.",
    },
)
