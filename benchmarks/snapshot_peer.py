"""The baseline of `snapshots.py`: a plain triage split in pandas, with no history, hashes or rule of time.

python benchmarks/snapshot_peer.py WAREHOUSE OUT
"""

import sys
from pathlib import Path

import duckdb


def main(warehouse, output_directory):
    with duckdb.connect(warehouse / "warehouse.duckdb", read_only=True) as connection:
        reports = connection.sql("FROM reports").df().sort_values("created_at")
    reports.to_parquet(output_directory / "reports.parquet")
    fixed = reports[reports.resolution.str.lower() == "fixed"].dropna(subset="assignee")
    fixed = fixed[~fixed.assignee.str.contains("inbox|triaged|nobody", case=False)]
    valid_from, test_from = len(fixed) * 7 // 10, len(fixed) * 8 // 10
    train = fixed[:valid_from].groupby("assignee").filter(lambda rows: len(rows) >= 5)
    for name, rows in (("train", train), ("valid", fixed[valid_from:test_from]), ("test", fixed[test_from:])):
        rows.to_parquet(output_directory / f"{name}.parquet")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
