"""`bugmill.build`."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from bugmill.datasets.publishing import build_snapshot
from bugmill.datasets.recipe import load_recipe
from bugmill.snapshot import Snapshot


def build(
    task: str,
    warehouse: str | Path,
    out: str | Path,
    *,
    projects: Sequence[str] | None = None,
    recipe: str | Path | None = None,
    split: str | None = None,
    ratios: Sequence[float] | None = None,
    test_from: str | date | None = None,
    min_fixes: int | None = None,
    seed: int | None = None,
    types: Sequence[str] | None = None,
    name_by_content: bool = False,
    **settings: object,
) -> Snapshot:
    """Build a dataset from a warehouse, as an immutable snapshot.

    Building the same snapshot into `out` again changes nothing. An argument that is not None overrides the
    recipe's setting of the same name.

    Args:
        task: `triage`, `pairs` or `retrieval`.
        warehouse: The warehouse's directory.
        out: The snapshot's directory or `s3://` address.
        projects: The projects to include. Default: all.
        recipe: A TOML file, or the name of a built-in recipe.
        split: `time` (the default), `growing`, `random`, `kfold` or `ordered`.
        ratios: The training, validation and test shares. Default: 70, 10 and 20.
        test_from: The start of the test period. Default: determined by `ratios`.
        min_fixes: The number of training rows that a triage fixer needs. Default: 5.
        seed: The seed of random splits and negatives. Default: 0.
        types: The report types to include. Default: `bug` for triage, else `all`.
        name_by_content: Build in `out/<task>-<hash prefix>` instead of in `out`.
        **settings: Any other recipe setting.

    Returns:
        The snapshot.

    Raises:
        UsageError: A setting is invalid, or `out` holds anything but this snapshot.
        NotEnoughDataError: The reports in scope cannot fill the splits.
    """
    overrides = {
        "split": split,
        "ratios": ratios,
        "test_from": test_from,
        "min_fixes": min_fixes,
        "seed": seed,
    }
    loaded_recipe = load_recipe(
        recipe, task, projects=projects or None, types=types or None, **settings, **overrides
    )
    return build_snapshot(loaded_recipe, Path(warehouse), Path(out), name_by_content=name_by_content)
