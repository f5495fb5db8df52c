"""Read an unpacked archive. `archive.py` records these values, and the tests compare with that record."""

import json
from hashlib import sha256

import bugmill
from bugmill.snapshot import Snapshot

TASKS = ("triage", "pairs", "retrieval")
WAREHOUSE_TABLES = ("reports", "comments", "changes", "links", "people")
SNAPSHOT_TABLES = ("train", "valid", "test", "reports", "activity", "links")
QUERY_COUNT = 6


def hash_rows(rows, columns):
    """Hash only `columns`, so that a migration may add others. The order of `rows` does not matter."""
    lines = sorted(json.dumps([row[name] for name in columns], default=str) for row in rows)
    return sha256("\n".join(lines).encode()).hexdigest()


def read_warehouse_tables(warehouse, names=WAREHOUSE_TABLES):
    return {name: bugmill.sql(f"SELECT * FROM {name}", warehouse) for name in names}


def read_tables(directory):
    """Return every table of the archive's main warehouse, and of its snapshots as `TASK/TABLE`."""
    tables = read_warehouse_tables(directory / "warehouse")
    for task in TASKS:
        snapshot = Snapshot.open(directory / task)
        tables |= {f"{task}/{name}": snapshot.read(name) for name in SNAPSHOT_TABLES}
    return tables


def read_harvested_tables(directory):
    """Return the tables of the two harvested warehouses, as `WAREHOUSE/TABLE`."""
    return {
        f"{warehouse}/{name}": table
        for warehouse in ("run/warehouse", "harvested")
        for name, table in read_warehouse_tables(
            directory / warehouse, (*WAREHOUSE_TABLES, "cursors")
        ).items()
    }


def predict_scores(model_path, snapshot_path, depth=3):
    """Return a dictionary for each of the latest reports: scores by person or key, or a pair's prediction."""
    model, snapshot = bugmill.load_model(model_path), Snapshot.open(snapshot_path)
    reports = snapshot.read("reports").to_pylist()[-QUERY_COUNT:]
    if snapshot.task == "pairs":
        predictions = model.compare(zip(reports, reports[::-1], strict=True))
        return [{"score": each.score, "duplicate": each.duplicate} for each in predictions]
    if snapshot.task == "triage":
        return [dict(zip(each.people, each.scores, strict=True)) for each in model.rank(reports, depth)]
    results = model.with_history(snapshot).search(reports, depth)
    return [{hit.key: hit.probability for hit in hits} for hits in results]


def suggest_probabilities(advisor, query, depth=3):
    """Return the suggested fixers, components and duplicates of `query`, each as probabilities by name."""
    suggestion = advisor.suggest(query, top=depth)
    return {
        "fixers": {each.person: each.probability for each in suggestion.fixers},
        "components": {each.name: each.probability for each in suggestion.components},
        "duplicates": {each.key: each.probability for each in suggestion.duplicates},
    }
