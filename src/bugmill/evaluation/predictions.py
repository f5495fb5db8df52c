"""The tables of `predictions.parquet`: a model's prediction and the label, for each test row in order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import TYPE_CHECKING

import pyarrow as pa

from bugmill.common import progress
from bugmill.errors import NotEnoughDataError
from bugmill.models.rows import convert_to_list, read_pair_rows, read_retrieval_rows, read_triage_rows
from bugmill.snapshot import PAIRS, Snapshot

if TYPE_CHECKING:
    from bugmill.models.pairs.base import PairModel
    from bugmill.models.retrieval.base import RetrievalModel
    from bugmill.models.triage.base import TriageModel

MAX_RANKING_LENGTH = 100
"""The number of people or reports that are stored of each ranking."""

TRIAGE_PREDICTIONS = pa.schema(
    [
        ("key", pa.string()),
        ("ranking", pa.list_(pa.string())),
        ("fixer", pa.string()),
        ("reporter", pa.string()),
        ("nameable", pa.bool_()),  # Whether the fixer is among the model's candidates.
        ("fixes", pa.int32()),  # The fixer's number of training rows.
        ("score", pa.float64()),  # The score of the top-1 candidate.
        ("assured", pa.float64()),  # A lower bound on precision at that score. Null if not calibrated.
    ]
)
PAIR_PREDICTIONS = pa.schema([*PAIRS, ("score", pa.float64()), ("predicted", pa.int8())])
RETRIEVAL_PREDICTIONS = pa.schema(
    [
        ("key", pa.string()),
        ("ranking", pa.list_(pa.string())),
        ("duplicates", pa.list_(pa.string())),
        ("probability", pa.float64()),
        ("alarm", pa.bool_()),  # Whether the top-1 report is predicted to be a duplicate.
    ]
)

_BATCH_SIZE = 512
_RETRIEVAL_BATCH_SIZE = 2048


def predict_triage(model: "TriageModel", snapshot: Snapshot) -> pa.Table:
    reports, fixers = read_triage_rows(snapshot, "test")
    fix_counts = Counter(convert_to_list(snapshot.read("train", ["fixer"]), "fixer"))
    rankings = (ranking for batch in _iterate_batches(reports) for ranking in model.rank(batch, None))
    rows = [
        {
            "key": report.key,
            "ranking": ranking.people[:MAX_RANKING_LENGTH],
            "fixer": fixer,
            "reporter": report.reporter or None,
            "nameable": fixer in ranking.people,
            "fixes": fix_counts[fixer],
            "score": ranking.scores[0] if ranking.scores else None,
            "assured": ranking.assured,
        }
        for report, fixer, ranking in zip(reports, fixers, rankings, strict=True)
    ]
    return pa.Table.from_pylist(rows, TRIAGE_PREDICTIONS)


def predict_pairs(model: "PairModel", snapshot: Snapshot) -> pa.Table:
    pairs, labels = read_pair_rows(snapshot, "test")
    predictions = (prediction for batch in _iterate_batches(pairs) for prediction in model.compare(batch))
    rows = [
        {
            "key_a": report_a.key,
            "key_b": report_b.key,
            "label": label,
            "score": prediction.score,
            "predicted": int(prediction.duplicate),
        }
        for (report_a, report_b), label, prediction in zip(pairs, labels, predictions, strict=True)
    ]
    return pa.Table.from_pylist(rows, PAIR_PREDICTIONS)


def predict_retrieval(model: "RetrievalModel", snapshot: Snapshot) -> pa.Table:
    reports, duplicates = read_retrieval_rows(snapshot, "test")
    batches = _iterate_batches(reports, _RETRIEVAL_BATCH_SIZE)
    rankings = [ranking for batch in batches for ranking in model.rank(batch, MAX_RANKING_LENGTH)]
    columns = {
        "key": [report.key for report in reports],
        "ranking": [ranking.keys for ranking in rankings],
        "duplicates": duplicates,
        "probability": [ranking.probability for ranking in rankings],
        "alarm": [ranking.alarm for ranking in rankings],
    }
    return pa.table(columns, RETRIEVAL_PREDICTIONS)


def _iterate_batches[Row](rows: Sequence[Row], batch_size: int = _BATCH_SIZE) -> Iterator[Sequence[Row]]:
    """Yield the test `rows` in batches, and report the progress."""
    if not rows:
        raise NotEnoughDataError(
            "The snapshot has no test rows; build it with more reports, or with `bugmill build --ratios`."
        )
    with progress.track_step("Predicting", len(rows)) as step:
        for batch in batched(rows, batch_size):
            yield batch
            step.advance(len(batch))
