"""Encoding beside the default sentence-transformers call: reports per second, and the vectors' recall.

    python benchmarks/encoding.py SNAPSHOT [--pairs 500]

Both get the same reports: the latest duplicates, each with the first report of its cluster. Each duplicate
searches all the others. Loading the model is not timed, and nothing comes from the cache.
"""

import argparse
import time

import numpy as np
from sentence_transformers import SentenceTransformer

from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.retrieval.examples import read_duplicate_queries
from bugmill.models.rows import convert_report_rows
from bugmill.snapshot import SPLITS, Snapshot
from bugmill.text.analyzers import normalize_for_embedding

WARM_UP_TEXT_COUNT = 8


def sample_reports(snapshot, pair_count):
    """Return the texts, each one's cluster label, and the indexes of the queries among them."""
    queries = [query for split in SPLITS for query in read_duplicate_queries(snapshot, split)][-pair_count:]
    labels_by_key = {
        key: duplicates[0] for report, duplicates in queries for key in (report.key, duplicates[0])
    }
    reports = [
        report for report in convert_report_rows(snapshot.read("reports")) if report.key in labels_by_key
    ]
    keys = np.array([report.key for report in reports])
    labels = np.array([labels_by_key[key] for key in keys])
    return [report.text for report in reports], labels, np.flatnonzero(keys != labels)


def compute_first_relevant_ranks(vectors, labels, query_indexes):
    cosines = vectors[query_indexes] @ vectors.T
    cosines[np.arange(len(query_indexes)), query_indexes] = -np.inf
    best_relevant = np.where(labels[query_indexes, None] == labels, cosines, -np.inf).max(1, keepdims=True)
    return 1 + (cosines > best_relevant).sum(1)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", type=Snapshot.open)
    parser.add_argument("--pairs", type=int, default=500)
    arguments = parser.parse_args()
    texts, labels, query_indexes = sample_reports(arguments.snapshot, arguments.pairs)
    encoder = SentenceEncoder.from_name(None)
    reference = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    encode_functions = {
        "sentence-transformers": reference.encode,
        "bugmill": lambda texts: encoder.encode([normalize_for_embedding(text) for text in texts]),
    }
    print(f"{len(texts):,} reports, {len(query_indexes):,} queries")
    rates = []
    for name, encode in encode_functions.items():
        encode(texts[:WARM_UP_TEXT_COUNT])
        start_time = time.perf_counter()
        vectors = encode(texts)
        rates.append(len(texts) / (time.perf_counter() - start_time))
        ranks = compute_first_relevant_ranks(vectors.astype(np.float32), labels, query_indexes)
        recalls = "  ".join(f"recall@{k} {np.mean(ranks <= k):.3f}" for k in (1, 10))
        print(f"{name:22} {rates[-1]:6.1f} per second, {rates[-1] / rates[0]:.2f}x  {recalls}", flush=True)


if __name__ == "__main__":
    main()
