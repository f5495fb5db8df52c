"""`bugmill.reproduce`."""

from collections.abc import Sequence
from pathlib import Path

from bugmill.experiments.reproduction.plan import create_plan
from bugmill.experiments.reproduction.runner import ReproductionResult, run_reproduction
from bugmill.experiments.sweeps.executors import open_executor


def reproduce(
    study: str,
    data: str | Path,
    out: str | Path,
    *,
    quick: bool = False,
    folds: int | None = None,
    repeats: int | None = None,
    sets: Sequence[str] | None = None,
    models: Sequence[str] | None = None,
    word2vec: str | Path | None = None,
    glove: str | Path | None = None,
    elmo: str | Path | None = None,
    jobs: int | None = None,
    device: str | None = None,
    prepare: bool = False,
    cluster: str | None = None,
) -> ReproductionResult:
    """Run the experiments of a paper, and report its published results next to the measured ones.

    A second call with the same `out` reuses the snapshots and the finished cells. An unusable file or a
    failed cell is listed in the result, and does not stop the others.

    Args:
        study: The paper: `triage` or `duplicates`.
        data: A directory with the paper's data files, at any depth.
        out: The output directory. It must be new, empty or an earlier reproduction's.
        quick: Whether to run fewer folds, repeats and table rows.
        folds: How many of each repeat's folds to run. The default is all, or one if `quick`.
        repeats: The number of repeats. The default is the study's, or fewer if `quick`.
        sets: The names of the datasets to run. The default is all.
        models: The names of the table rows or models to run. The default is all.
        word2vec: The path of pretrained Word2Vec vectors. Without it, skip-gram vectors stand in.
        glove: The path of pretrained GloVe vectors. Without it, skip-gram vectors stand in.
        elmo: The path of pretrained ELMo weights. Without it, skip-gram vectors stand in.
        jobs: As in `sweep`.
        device: As in `sweep`.
        prepare: Whether to stop after writing the snapshots and the grid, to run the sweep elsewhere.
        cluster: As in `sweep`.

    Returns:
        The tables, the path of the report, the result of the sweep, and the errors of unusable files.

    Raises:
        UsageError: An argument is invalid, `data` has no file of a selected dataset, or `out` contains other
            files.
        BugmillError: No snapshot could be built, or as in `sweep`.
    """
    weight_paths = {"word2vec": word2vec, "glove": glove, "elmo": elmo}
    plan = create_plan(
        study,
        quick=quick,
        folds=folds,
        repeats=repeats,
        datasets=[sets] if isinstance(sets, str) else sets or (),
        models=[models] if isinstance(models, str) else models or (),
        weight_paths={kind: str(path) for kind, path in weight_paths.items() if path},
    )
    with open_executor(jobs, device, cluster) as executor:
        return run_reproduction(plan, Path(data), Path(out), executor, prepare_only=prepare)
