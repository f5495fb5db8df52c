"""`bugmill.evaluate`."""

from pathlib import Path

from bugmill.evaluation.evaluator import EvaluationResult, evaluate_model


def evaluate(
    model: str | Path,
    snapshot: str | Path,
    out: str | Path,
    *,
    fold: int | None = None,
    device: str | None = None,
) -> EvaluationResult:
    """Evaluate a saved model on the test rows of a snapshot, and save the metrics and predictions.

    Args:
        model: The directory that `train` wrote.
        snapshot: The directory or `s3://` address of a snapshot of the model's task.
        out: The output directory. It must be new, empty or an earlier result.
        fold: The fold to evaluate on, if the snapshot has folds. On the snapshot that the model was trained
            on, the default is the model's fold.
        device: Where a neural network runs: `cpu`, `cuda` or `cuda:N`. The default is CUDA if available.

    Returns:
        The metrics with their confidence intervals and, for triage, those of the baselines.

    Raises:
        UsageError: The model is of another task, it was trained or tuned on a test row or on events of the
            test period, or `out` contains other files.
        FormatError: The model or the snapshot is damaged, or a newer release wrote it.
        NotEnoughDataError: The snapshot has no test rows.
    """
    return evaluate_model(Path(model), Path(snapshot), Path(out), fold=fold, device=device)
