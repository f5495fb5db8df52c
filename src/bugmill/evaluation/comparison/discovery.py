"""Finding the results under the user's paths, and checking that they can be compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bugmill.errors import FormatError, UsageError
from bugmill.evaluation.results import (
    METRICS_FILE,
    PREDICTIONS_FILE,
    REPAIR_ADVICE,
    SHORT_HASH_LENGTH,
    StoredResult,
    group_by_variant,
    group_results,
)


def load_results(paths: Sequence[Path]) -> list[StoredResult]:
    """Return the results in or under `paths`, with each run once.

    Raises `FormatError` for a damaged result, and `UsageError` for a path without results or for results
    that cannot be compared.
    """
    results_by_path = {
        path: [StoredResult.read(directory) for directory in _find_result_directories(path)] for path in paths
    }
    results = _remove_duplicate_runs(_disambiguate_variants(results_by_path))
    _require_comparable(results)
    return _unify_dataset_names(results)


def _find_result_directories(path: Path) -> list[Path]:
    if (path / METRICS_FILE).is_file():
        return [path]
    if path.name == METRICS_FILE and path.is_file():
        return [path.parent]
    directories = [
        file.parent
        for file in path.rglob(METRICS_FILE)
        # Hidden directories hold incomplete output.
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    _require_metrics_files(path, directories)
    if not directories:
        raise UsageError(f"There is no result in {path}; create one with `bugmill evaluate`.")
    return sorted(directories)


def _require_metrics_files(path: Path, result_directories: Sequence[Path]) -> None:
    """Raise `FormatError` for predictions without metrics, so that no result is silently left out.

    It checks `path`, its subdirectories, and the siblings of `result_directories`.
    """
    predictions_files = list(path.glob(PREDICTIONS_FILE))
    for parent in {path, *(directory.parent for directory in result_directories)}:
        predictions_files += parent.glob(f"[!.]*/{PREDICTIONS_FILE}")
    for predictions_file in sorted(predictions_files):
        metrics_file = predictions_file.with_name(METRICS_FILE)
        if not metrics_file.is_file():
            raise FormatError(f"{metrics_file} is missing; {REPAIR_ADVICE}, or remove its directory.")


def _disambiguate_variants(results_by_path: Mapping[Path, Sequence[StoredResult]]) -> list[StoredResult]:
    """Append the path to the name of each variant that has conflicting results for one run."""
    all_results = [result for results in results_by_path.values() for result in results]
    runs = group_results(all_results, lambda result: result.run_key).values()
    ambiguous_variants = {copies[0].variant for copies in runs if _find_conflicting_result(copies)}
    are_names_unique = len({path.resolve().name for path in results_by_path}) == len(results_by_path)
    renamed_results = []
    for path, results in results_by_path.items():
        label = path.resolve().name if are_names_unique else path
        for result in results:
            variant = (
                f"{result.variant} [{label}]" if result.variant in ambiguous_variants else result.variant
            )
            renamed_results.append(replace(result, variant=variant))
    return renamed_results


def _remove_duplicate_runs(results: Sequence[StoredResult]) -> list[StoredResult]:
    unique_results = []
    for copies in group_results(results, lambda result: result.run_key).values():
        if conflicting := _find_conflicting_result(copies):
            raise UsageError(
                f"{copies[0].path} and {conflicting.path} are different results of the same model, fold and "
                "seed; pass their directories one by one, or omit one."
            )
        unique_results.append(copies[0])
    return unique_results


def _find_conflicting_result(copies: Sequence[StoredResult]) -> StoredResult | None:
    """Return the first of `copies` whose metrics differ from those of `copies[0]`."""
    return next((result for result in copies if result.overall.metrics != copies[0].overall.metrics), None)


def _require_comparable(results: Sequence[StoredResult]) -> None:
    first = results[0]
    if other := next((result for result in results if result.task != first.task), None):
        raise UsageError(
            f"{first.path} is a {first.task} result, but {other.path} is a {other.task} result; "
            "compare one task at a time."
        )
    test_sets = group_results(results, lambda result: (result.snapshot_hash, result.fold)).values()
    has_shared_test_set = any(len(group_by_variant(runs)) > 1 for runs in test_sets)
    other = next((result for result in results if result.variant != first.variant), None)
    if other and not has_shared_test_set:
        raise UsageError(
            f"No two models were evaluated on the same test rows ({first.path} and {other.path} differ in "
            "snapshot or fold); evaluate them on the same snapshot and fold."
        )


def _unify_dataset_names(results: Sequence[StoredResult]) -> list[StoredResult]:
    """Give each snapshot one name: the first that a sweep gave it, plus its hash if that is not unique."""
    names_by_hash: dict[str, str] = {}
    for result in sorted(results, key=_is_named_by_hash):
        names_by_hash.setdefault(result.snapshot_hash, result.dataset)
    name_counts = Counter(names_by_hash.values())
    for snapshot_hash, name in names_by_hash.items():
        if name_counts[name] > 1:
            names_by_hash[snapshot_hash] = f"{name} {snapshot_hash[:SHORT_HASH_LENGTH]}"
    return [replace(result, dataset=names_by_hash[result.snapshot_hash]) for result in results]


def _is_named_by_hash(result: StoredResult) -> bool:
    return result.dataset.endswith(result.snapshot_hash[:SHORT_HASH_LENGTH])
