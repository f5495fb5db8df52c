"""A suggestion server as one would put it together from stock parts: the peer of `bugmill serve`.

python benchmarks/serving_peer.py SNAPSHOT

bm25s and a sentence-transformers model each find 100 reports, reciprocal rank fusion orders them, and they
vote for a fixer and a component. It learns nothing and gives no reasons or probabilities. Its stored vectors
are random stand-ins, which cost as much to search as real ones.
"""

import socket
import sys
from collections import Counter

import numpy as np
import uvicorn
from fastapi import FastAPI
from retrieval_peer import Bm25sBaseline
from sentence_transformers import SentenceTransformer

from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.models.rows import ReportAtCreation, convert_report_rows
from bugmill.snapshot import Snapshot

DEPTH = 100


def create_app(snapshot):
    table = snapshot.read("reports")
    reports, fixers = convert_report_rows(table), table["fixer"].to_pylist()
    bm25, encoder = (
        Bm25sBaseline(reports),
        SentenceTransformer(str(SentenceEncoder.from_name(None).model_directory), device="cpu"),
    )
    vectors = np.random.default_rng(0).standard_normal((len(reports), len(encoder.encode(""))), np.float32)
    app = FastAPI()

    @app.post("/api/suggest")
    def suggest(question: dict):
        report = ReportAtCreation.from_record(question)
        cosines = vectors @ encoder.encode(report.text, show_progress_bar=False)
        nearest = np.argpartition(-cosines, DEPTH)[:DEPTH]
        fused, people, components = Counter(), Counter(), Counter()
        for rows in (
            [bm25.rows[key] for key in bm25.rank_reports(report, DEPTH)],
            nearest[np.argsort(-cosines[nearest])],
        ):
            fused.update({int(row): 1 / (60 + rank) for rank, row in enumerate(rows)})
        for row, score in fused.items():
            people[fixers[row]] += score if fixers[row] else 0
            components.update(dict.fromkeys(reports[row].components, score))
        duplicates = [[reports[row].key, reports[row].summary] for row, _ in fused.most_common(5)]
        return {
            "fixers": people.most_common(5),
            "components": components.most_common(3),
            "duplicates": duplicates,
        }

    return app


if __name__ == "__main__":
    config = uvicorn.Config(create_app(Snapshot.open(sys.argv[1])), log_level="warning")
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(config).run([listener])
