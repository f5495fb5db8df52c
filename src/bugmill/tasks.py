"""The prediction tasks, each described once.

Code that differs by task reads these attributes, or looks up a class by `Task.name` in its own layer's
registry. It does not compare task names.
"""

from dataclasses import dataclass

import pyarrow as pa

from bugmill import snapshot
from bugmill.errors import UsageError


@dataclass(frozen=True)
class Task:
    """The data, metrics and default models of one task."""

    name: str
    """Stored in snapshots, models and results."""
    schema: pa.Schema
    """The columns of a split."""
    key_columns: tuple[str, ...]
    """The columns that identify a row, each with a report's key. The last is the newest report."""
    label_column: str
    headline_metrics: tuple[str, ...]
    """The metrics that comparisons test. The first orders the models."""
    default_model: str
    default_network: str
    """The default when an option that applies only to neural networks is given."""
    row_description: str
    """A row of a split, for the dataset card. It is formatted with the snapshot's manifest."""
    recipe_settings: tuple[str, ...]
    """The recipe settings that apply only to this task."""
    default_report_type: str = "all"
    """The recipe's default `types`."""
    supports_ordered_split: bool = False


TRIAGE = Task(
    name="triage",
    schema=snapshot.TRIAGE,
    key_columns=("key",),
    label_column="fixer",
    headline_metrics=("top_1", "top_5", "top_10", "mrr"),
    default_model="ranker",
    default_network="cnn",
    row_description="Each row is a fixed report as it was filed. `fixer` is its {label_origin}.",
    recipe_settings=("label", "resolutions", "min_fixes", "active_days", "distinct_texts"),
    default_report_type="bug",
    supports_ordered_split=True,
)
PAIRS = Task(
    name="pairs",
    schema=snapshot.PAIRS,
    key_columns=("key_a", "key_b"),
    label_column="label",
    headline_metrics=("f1", "accuracy", "auc"),
    default_model="ranker",
    default_network="dbr-cnn",
    row_description=(
        "Each row is two reports, `key_a` filed before `key_b`. `label` is 1 if they are duplicates, else 0. "
        "Their texts are in `reports`."
    ),
    recipe_settings=("negatives", "negative_ratio", "transitive", "disjoint", "max_partners"),
)
RETRIEVAL = Task(
    name="retrieval",
    schema=snapshot.RETRIEVAL,
    key_columns=("key",),
    label_column="duplicates",
    headline_metrics=(),
    default_model="ranker",
    default_network="dbr-cnn",
    row_description=(
        "Each row is a report as it was filed. It queries the reports in `reports` that were filed before "
        "it; `duplicates` lists its duplicates among them, if any."
    ),
    recipe_settings=("window_days",),
)
TASKS = {task.name: task for task in (TRIAGE, PAIRS, RETRIEVAL)}


def get_task(name: str) -> Task:
    """Return the task called `name`. Raises `UsageError` if there is none."""
    if name not in TASKS:
        raise UsageError(f"There is no task {name!r}; choose one of {', '.join(TASKS)}.")
    return TASKS[name]
