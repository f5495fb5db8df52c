"""Synthetic results for the tests of comparisons."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bugmill.evaluation.intervals import estimate_proportion

RANKING = [f"dev{number:02}" for number in range(12)]


def write_result(path, ranks, variant, fold=None, first_key=None, omitted_keys=(), **overrides):
    """Write a triage result whose fixers have the given `ranks`. `overrides` go into `metrics.json`."""
    path.mkdir(parents=True)
    if first_key is None:
        first_key = (fold or 0) * 1000
    rows = [
        {"key": str(key), "ranking": RANKING, "fixer": RANKING[rank - 1]}
        for key, rank in enumerate(ranks, first_key)
    ]
    pq.write_table(pa.Table.from_pylist(rows), path / "predictions.parquet")
    estimates = {f"top_{k}": estimate_proportion(np.array(ranks) <= k) for k in (1, 5)}
    metric_set = {
        "rows": len(ranks),
        "metrics": {name: estimate.value for name, estimate in estimates.items()},
        "intervals": {name: estimate.interval for name, estimate in estimates.items()},
    }
    content = {
        "format_version": 1,
        "task": "triage",
        "model": "cnn",
        "snapshot": "a" * 64,
        "fold": fold,
        "seed": 0,
        "uses_history": False,
        "notes": [],
        "variant": variant,
        "others": None,
        "by_fixes": {"1-4": metric_set},
        **metric_set,
        **overrides,
    }
    for key in omitted_keys:
        del content[key]
    (path / "metrics.json").write_text(json.dumps(content))
    return path


def make_ranks(hit_count, row_count=40):
    """Return `hit_count` ranks of 1, and the last rank for the other rows."""
    return [1] * hit_count + [len(RANKING)] * (row_count - hit_count)


def write_fold_results(directory, hit_counts_by_variant, **overrides):
    """Write one result for each variant and fold under `directory`, and return `directory`."""
    for index, (variant, hit_counts) in enumerate(hit_counts_by_variant.items()):
        for fold, hit_count in enumerate(hit_counts, 1):
            write_result(directory / f"{index}-{fold}", make_ranks(hit_count), variant, fold, **overrides)
    return directory
