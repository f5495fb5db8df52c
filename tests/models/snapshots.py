"""Snapshots written row by row, so that a test decides exactly what each split holds."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq

from bugmill import snapshot

START_TIME = datetime(2020, 1, 1, tzinfo=UTC)
TOPICS = {
    "dev01": "disk block volume replica checksum journal",
    "dev02": "socket proxy packet route gateway tunnel",
    "dev03": "cursor font toolbar clipboard scroll dialog",
}
FILLER_WORDS = "after restart fails hangs error log shows again under load"


def make_reports(count, seed=0):
    """Return one report per day, fixed within an hour. Reports 2n and 2n + 1 share their rarer words."""
    random = Random(seed)
    reports = []
    for index in range(count):
        if index % 2 == 0:
            fixer = random.choice(list(TOPICS))
            rare_words = ["".join(random.choices("bdgkmpz", k=6)) for _ in range(4)]
        words = random.choices(TOPICS[fixer].split(), k=5)
        created_at = START_TIME + timedelta(days=index)
        reports.append(
            {
                "key": f"A-{index}",
                "summary": " ".join(words[:3]),
                "description": " ".join(
                    [*words[3:], *rare_words, *random.choices(FILLER_WORDS.split(), k=index % 9)]
                ),
                "components": [TOPICS[fixer].split()[0]],
                "priority": random.choice(["Major", "Minor"]),
                "reporter": fixer if index % 3 else "user07",
                "created_at": created_at,
                "fixer": fixer,
                "known_at": created_at + timedelta(hours=1),
            }
        )
    return reports


def make_pairs(reports, seed=0):
    """Return reports 2n and 2n + 1 as a positive pair, and 2n with a random report as a negative one."""
    random = Random(seed)
    pairs = []
    for index in range(0, len(reports) - 1, 2):
        other = random.choice(reports[:index] + reports[index + 2 :])
        for label, pair in ((1, reports[index : index + 2]), (0, [reports[index], other])):
            a, b = sorted(pair, key=reports.index)
            pairs.append({"key_a": a["key"], "key_b": b["key"], "label": label})
    return pairs


def make_links(reports):
    """Return a link between reports 2n and 2n + 1, known when the second is resolved."""
    return [
        {"key_a": a["key"], "key_b": b["key"], "known_at": b.get("known_at")}
        for a, b in zip(reports[::2], reports[1::2], strict=False)
    ]


def make_queries(reports, links):
    """Return `reports` with the keys of their earlier duplicates, from `links`."""
    duplicates_by_key = {}
    for link in links:
        duplicates_by_key[link["key_b"]] = [*duplicates_by_key.get(link["key_a"], []), link["key_a"]]
    return [report | {"duplicates": duplicates_by_key.get(report["key"], [])} for report in reports]


def split_reports(reports):
    """Split `reports` 60/20/20, in order."""
    validation_start, test_start = len(reports) * 6 // 10, len(reports) * 8 // 10
    return {
        "train": reports[:validation_start],
        "valid": reports[validation_start:test_start],
        "test": reports[test_start:],
    }


def write_snapshot(
    path, task, reports, *, folds=(), by_time=True, links=None, activity=(), recipe=None, **split_overrides
):
    """Write a snapshot at `path`. `split_overrides` replaces a split's rows, and `folds` all splits."""
    reports_by_split = split_reports(reports)
    if links is None:
        links = make_links(reports) if task == "retrieval" else []
    schema, make_rows = {
        "triage": (snapshot.TRIAGE, list),
        "pairs": (snapshot.PAIRS, make_pairs),
        "retrieval": (snapshot.RETRIEVAL, lambda rows: make_queries(rows, links)),
    }[task]
    splits = {name: make_rows(rows) for name, rows in reports_by_split.items()}
    tables = {
        "reports.parquet": (reports, snapshot.REPORTS),
        "links.parquet": (links, snapshot.LINKS),
        "activity.parquet": (list(activity), snapshot.ACTIVITY),
    }
    for fold, content in enumerate(folds, 1) if folds else [(None, splits | split_overrides)]:
        tables |= {snapshot.get_table_path(name, fold): (rows, schema) for name, rows in content.items()}
    files = {}
    for name, (rows, columns) in tables.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows, columns), path / name)
        files[name] = {"sha256": snapshot.compute_file_hash(path / name), "rows": len(rows)}
    test_from = reports_by_split["test"][0].get("created_at") if by_time and not folds else None
    manifest = {
        "format_version": snapshot.FORMAT_VERSION,
        "task": task,
        "hash": hashlib.sha256(json.dumps(files).encode()).hexdigest(),
        "files": files,
        "recipe": {"split": "time" if by_time else "random", "seed": 0, **(recipe or {})},
        "folds": len(folds),
        "test_from": test_from and test_from.isoformat(),
        "notes": ["These reports are made up."],
    }
    (path / snapshot.MANIFEST_FILE).write_text(json.dumps(manifest))
    return path
