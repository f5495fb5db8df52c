"""Stage 2 of the ranker, feature extraction: one row of named features for each candidate."""

import numpy as np

from bugmill.common.arrays import Array, Arrays
from bugmill.models.retrieval.query import Query
from bugmill.models.retrieval.report_index import ReportIndex
from bugmill.models.similarity.status_features import (
    CLUSTER_FEATURES,
    STATUS_FEATURES,
    compute_days_since,
    compute_status_features,
)
from bugmill.models.similarity.text_features import (
    AGE_FEATURES,
    EMBEDDING_FEATURE,
    METADATA_FEATURES,
    TEXT_FEATURES,
    SimilarityFeatures,
    compute_age_features,
    compute_column_means,
    fill_missing,
    stack_features,
)

_LOCAL_IDF_COSINE = "telling_words"
_HUBNESS = "crowding"
_WORD_LOG_RANK = "words_rank"
_EMBEDDING_LOG_RANK = "meaning_rank"
_LISTWISE_FEATURES = (_LOCAL_IDF_COSINE, _HUBNESS, _WORD_LOG_RANK, _EMBEDDING_LOG_RANK)
"""The stored names of the features that depend on the other candidates."""

_ABSOLUTE_FEATURES = (*TEXT_FEATURES, EMBEDDING_FEATURE, *_LISTWISE_FEATURES)
_CENTERED_FEATURES = (*AGE_FEATURES, *METADATA_FEATURES, *STATUS_FEATURES, *CLUSTER_FEATURES)

FEATURE_NAMES = (*_ABSOLUTE_FEATURES, *_CENTERED_FEATURES)
"""The columns of `extract_features`. `model.json` and `weights.json` store weights under these names."""

_HUBNESS_NEIGHBOR_COUNT = 5


def extract_features(index: ReportIndex, query: Query, rows: Array) -> Array:
    """Return a matrix of the candidates in `rows` by `FEATURE_NAMES`. Training and search both call this."""
    statistics = query.statistics
    similarity = SimilarityFeatures(
        index.terms,
        index.matcher,
        query.terms,
        rows,
        statistics.document_frequencies,
        statistics.document_count,
    )
    columns = similarity.compute_text_features() | _compute_embedding_features(index, query, rows)
    columns[_LOCAL_IDF_COSINE] = similarity.compute_local_idf_cosines()
    columns[_WORD_LOG_RANK] = _compute_log_ranks(columns["words"])
    columns[_EMBEDDING_LOG_RANK] = _compute_log_ranks(columns[EMBEDDING_FEATURE])

    age_days = compute_days_since(query.history.filing_times[rows], query.time)
    columns |= compute_age_features(age_days, columns["words"], columns[EMBEDDING_FEATURE])
    columns |= dict(zip(METADATA_FEATURES, similarity.get_metadata_cosines().T, strict=True))
    columns |= compute_status_features(index.log, index.get_clusters(query), rows, query.time)

    features = stack_features(columns, FEATURE_NAMES)
    # After centering, a value that is missing, or the same for all candidates, adds nothing to a score.
    centered = features[:, len(_ABSOLUTE_FEATURES) :]
    centered[:] = fill_missing(centered - compute_column_means(centered))
    return features


def _compute_embedding_features(index: ReportIndex, query: Query, rows: Array) -> Arrays:
    """Return the cosine with the query, and the hubness: the mean cosine with the nearest other candidates.

    A hub is similar to many reports, so its similarity to the query is less informative.
    """
    if query.embedding_cosines is None:
        return {EMBEDDING_FEATURE: np.zeros(len(rows)), _HUBNESS: np.zeros(len(rows))}
    # The last column is each candidate's cosine with itself.
    nearest_cosines = np.sort(index.compute_pairwise_cosines(rows))[:, -1 - _HUBNESS_NEIGHBOR_COUNT : -1]
    hubness = nearest_cosines.sum(1) / _HUBNESS_NEIGHBOR_COUNT
    return {EMBEDDING_FEATURE: query.embedding_cosines[rows], _HUBNESS: hubness}


def _compute_log_ranks(values: Array) -> Array:
    """Return log(rank), where the highest value has rank 1 and ties share the best rank."""
    return np.asarray(np.log1p(np.sort(-values).searchsorted(-values)))
