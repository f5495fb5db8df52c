"""bm25s with its defaults and English stemming: the library that retrieval is compared with."""

import bm25s
import numpy as np
import Stemmer


class Bm25sBaseline:
    """Its term statistics are those of all `reports`, including later ones, which can only help it."""

    def __init__(self, reports):
        self.keys = [report.key for report in reports]
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.stemmer, self.retriever = Stemmer.Stemmer("english"), bm25s.BM25()
        self.retriever.index(self.tokenize_reports(reports), show_progress=False)

    def tokenize_reports(self, reports):
        texts = [report.text for report in reports]
        return bm25s.tokenize(
            texts, stopwords="en", stemmer=self.stemmer, return_ids=False, show_progress=False
        )

    def rank_reports(self, query, k):
        """Return the keys of the best `k` reports that were filed before `query`."""
        [tokens], end = self.tokenize_reports([query]), self.rows.get(query.key, len(self.keys))
        scores = self.retriever.get_scores(tokens)[:end] if tokens else np.zeros(end)
        top_rows = np.argpartition(-scores, k)[:k] if end > k else np.arange(end)
        return [self.keys[row] for row in top_rows[np.argsort(-scores[top_rows], kind="stable")]]
