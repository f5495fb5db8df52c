"""The latency of one search, including encoding and evidence, beside bm25s, as the index grows.

    python benchmarks/retrieval_speed.py MODEL SNAPSHOT [--copies 1 9] [--queries SNAPSHOT...]

Several copies of the snapshot's reports stand in for a larger tracker. Queries are test reports without their
keys and dates, so they are encoded anew and search everything. The first run fills the disk cache.
"""

import argparse
import json
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from retrieval_peer import Bm25sBaseline

import bugmill
from bugmill.models.retrieval.examples import read_queries
from bugmill.models.similarity.projection import sample_evenly
from bugmill.snapshot import MANIFEST_FILE, Snapshot, compute_file_hash, get_table_path

QUERY_COUNT = 100


def replicate_snapshot(snapshot, copy_count, directory):
    if copy_count == 1:
        return snapshot
    files = {}
    for name in ("reports", "links", "activity"):
        table, path = snapshot.read(name), directory / get_table_path(name)
        copies = [append_key_suffix(table, f"/{number}") for number in range(copy_count)]
        pq.write_table(pa.concat_tables(copies), path)
        files[path.name] = {"sha256": compute_file_hash(path)}
    manifest = snapshot.manifest | {"files": files, "hash": f"{snapshot.hash} {copy_count} times"}
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest))
    return Snapshot.open(directory)


def append_key_suffix(table, suffix):
    for column_index, name in enumerate(table.column_names):
        if name.startswith("key"):
            table = table.set_column(column_index, name, pc.binary_join_element_wise(table[name], suffix, ""))
    return table


def measure_latency(function, reports):
    """Return the median and the 95th percentile as text. The first call is a warm-up."""
    function(reports[0])
    seconds = []
    for report in reports[1:]:
        start_time = time.perf_counter()
        function(report)
        seconds.append(time.perf_counter() - start_time)
    return "median {:6.1f} ms, 95% {:6.1f} ms".format(*1000 * np.percentile(seconds, (50, 95)))


def sample_queries(snapshot):
    sample = sample_evenly(read_queries(snapshot, "test"), QUERY_COUNT)
    return [replace(query.report, key="", created_at=None) for query in sample]


def print_latencies(model, history, query_sets):
    start_time = time.perf_counter()
    model = model.with_history(history)
    print(f"{len(model.index):,} reports, ready in {time.perf_counter() - start_time:.1f} s", flush=True)
    baseline = Bm25sBaseline(list(model.index.iterate_reports()))
    for name, queries in query_sets.items():
        print(f"  {name:20} bugmill {measure_latency(lambda query: model.search([query]), queries)}", end="")
        print(f"   bm25s {measure_latency(partial(baseline.rank_reports, k=10), queries)}", flush=True)
    first_set = next(iter(query_sets.values()))
    new_reports = [replace(report, key=f"new-{number}") for number, report in enumerate(first_set)]
    latency = measure_latency(lambda report: model.index.add([report]), new_reports)
    print(f"  {'adding a report':20} bugmill {latency}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=bugmill.load_model)
    parser.add_argument("snapshot", type=Snapshot.open)
    parser.add_argument("--copies", type=int, nargs="+", default=(1, 9))
    parser.add_argument(
        "--queries", type=Snapshot.open, nargs="+", default=(), help="more sources of queries"
    )
    arguments = parser.parse_args()
    query_sets = {
        source.path.name: sample_queries(source) for source in (arguments.snapshot, *arguments.queries)
    }
    for copy_count in arguments.copies:
        with tempfile.TemporaryDirectory() as directory:
            history = replicate_snapshot(arguments.snapshot, copy_count, Path(directory))
            print_latencies(arguments.model, history, query_sets)


if __name__ == "__main__":
    main()
