"""Dense retrieval: the cosine of a sentence encoder's vectors, without any adaptation."""

from typing import Self

from bugmill.embeddings.sentence_encoder import SentenceEncoder
from bugmill.errors import UsageError
from bugmill.models.base import FitResult, TrainingOptions
from bugmill.models.retrieval.base import MAX_HITS, RetrievalModel, ScoredCandidates
from bugmill.models.retrieval.bm25 import BASELINE_FIELDS
from bugmill.models.retrieval.query import Query
from bugmill.models.similarity.embedding import ProjectedEncoder
from bugmill.snapshot import Snapshot

_LOGIT_SCALE = 20


class Dense(RetrievalModel):
    """Its inverted index serves only to explain hits."""

    used_options = ("encoder",)
    fields = BASELINE_FIELDS

    @classmethod
    def _fit_scorer(cls, snapshot: Snapshot, options: TrainingOptions) -> tuple[Self, FitResult]:
        encoder = SentenceEncoder.from_name(options.encoder)
        if encoder is None:
            raise UsageError("Model 'dense' requires an encoder; name one, or choose another model.")
        model = cls()
        model.encoder = ProjectedEncoder(encoder)
        return model.with_history(snapshot), FitResult()

    def score_candidates(self, query: Query) -> ScoredCandidates:
        assert query.embedding_cosines is not None
        rows = query.select_top_rows(query.embedding_cosines, MAX_HITS)
        return ScoredCandidates(query, rows, _LOGIT_SCALE * query.embedding_cosines[rows])
