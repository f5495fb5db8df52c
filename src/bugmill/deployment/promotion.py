"""Deciding whether a newly trained model replaces the deployed one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bugmill.common import progress
from bugmill.deployment.manifest import DeployedModel
from bugmill.deployment.tasks import DeploymentPolicy, LabeledQuery
from bugmill.errors import BugmillError, FormatError, UsageError
from bugmill.evaluation.ranks import find_first_relevant_rank
from bugmill.models import serialization
from bugmill.models.fingerprints import compute_fingerprints
from bugmill.snapshot import Snapshot

_MAX_QUERY_COUNT = 2000
_RANKING_DEPTH = 100


def select_model_to_deploy(
    run_path: Path,
    deployed: DeployedModel | None,
    candidate: str,
    snapshot: Snapshot,
    policy: DeploymentPolicy,
) -> DeployedModel:
    """Return `candidate`, unless its MRR on recent test reports is below that of the `deployed` model.

    `candidate` is the path, relative to `run_path`, of a model trained on `snapshot`. Both models use that
    snapshot as their history, as the selected one will when it serves.
    """
    if deployed is None:
        return DeployedModel(candidate, candidate, "No usable model was deployed before it.")
    if candidate == deployed.candidate:
        return deployed
    if candidate == deployed.model:
        return DeployedModel(candidate, candidate, "It was already deployed.")
    try:
        queries = _select_unseen_queries(run_path / deployed.model, snapshot, policy)
        if not queries:
            reason = "It was kept, because no test report is new to both it and the newest model."
            return DeployedModel(
                deployed.model, candidate, reason, has_default_weights=deployed.has_default_weights
            )
        deployed_mrr = _compute_mrr(run_path / deployed.model, snapshot, queries, policy)
    except (FormatError, UsageError):
        return DeployedModel(candidate, candidate, "The previous model can no longer be loaded.")
    except BugmillError as error:  # A temporary failure, such as that of an encoder's download.
        return replace(deployed, reason=f"It was kept, because it could not be compared: {error}")
    candidate_mrr = _compute_mrr(run_path / candidate, snapshot, queries, policy)
    return _select_by_mrr(deployed, candidate, len(queries), candidate_mrr, deployed_mrr)


def _select_by_mrr(
    deployed: DeployedModel, candidate: str, query_count: int, candidate_mrr: float, deployed_mrr: float
) -> DeployedModel:
    scores = (query_count, candidate_mrr, deployed_mrr)
    comparison = (
        f"on the same {query_count:,} recent reports, the newest model has an MRR of {candidate_mrr:.2%} "
        f"and the previous one {deployed_mrr:.2%}"
    )
    if candidate_mrr >= deployed_mrr:
        return DeployedModel(candidate, candidate, f"It replaced the previous model: {comparison}.", *scores)
    reason = f"It was kept: {comparison}."
    return DeployedModel(deployed.model, candidate, reason, *scores, deployed.has_default_weights)


def _select_unseen_queries(
    model_path: Path, snapshot: Snapshot, policy: DeploymentPolicy
) -> list[LabeledQuery]:
    """Return the latest test queries of `snapshot` on which the model at `model_path` was not trained.

    In a split by time, queries that are not newer than all of its training data are excluded too.
    """
    queries = policy.read_test_queries(snapshot)
    training_data = serialization.read_training_fingerprints(
        model_path, serialization.read_model_info(model_path)
    )
    creation_times = {query.report.key: query.report.created_at for query in queries}
    fingerprints = compute_fingerprints([(query.report.key,) for query in queries], creation_times)
    seen_mask = np.isin(fingerprints, training_data.seen_row_hashes)
    trained_until = training_data.last_event_at if snapshot.test_from else None
    unseen = []
    for query, is_seen in zip(queries, seen_mask, strict=True):
        created_at = query.report.created_at
        predates_training = trained_until and created_at and created_at <= trained_until
        if not (is_seen or predates_training):
            unseen.append(query)
    return unseen[-_MAX_QUERY_COUNT:]


def _compute_mrr(
    model_path: Path, history: Snapshot, queries: Sequence[LabeledQuery], policy: DeploymentPolicy
) -> float:
    with progress.track_step("Comparing models"):
        model = serialization.load_model(model_path).with_history(history)
        rankings = policy.rank_answers(model, [query.report for query in queries], _RANKING_DEPTH)
    reciprocal_ranks = [
        1 / find_first_relevant_rank(ranking, query.relevant)
        for ranking, query in zip(rankings, queries, strict=True)
    ]
    return float(np.mean(reciprocal_ranks))
