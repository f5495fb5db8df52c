"""A snapshot's manifest, and the hash that identifies the snapshot."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from bugmill import snapshot
from bugmill.common.timestamps import NEVER, from_microseconds
from bugmill.datasets import synthetic
from bugmill.datasets.card import GENERATED_NOTE, RESTRICTED_NOTE
from bugmill.datasets.corpus import Corpus
from bugmill.datasets.drop_reasons import describe_drop_counts
from bugmill.datasets.splits import Fold, Period
from bugmill.version import __version__

_HASHED_MEMBERS = (
    "format_version task recipe sources projects generated rolled_back label_origin fixed_resolutions "
    "valid_from test_from folds periods files drop_counts placeholders bot_overrides unused_aliases"
).split()
"""All but the English texts (`notes`, and the keys of `dropped`) and `versions`."""
_RELEASE_0_3_DEFAULTS = {"resolutions": ["done", "fixed"]}
"""The settings that release 0.3.0 stored in a recipe that did not set them."""


def create_manifest(
    corpus: Corpus, label_origin: str, periods: list[Period], folds: list[Fold], files: dict[str, Any]
) -> dict[str, Any]:
    """Return the manifest of a snapshot. `files` holds each file's `sha256` and `rows`."""
    recipe = corpus.recipe
    period_bounds = [
        {
            "valid_from": _format_time(fold.valid_from),
            "test_from": _format_time(period.test_from),
            "test_before": _format_time(period.test_before),
        }
        for fold, period in zip(folds, periods, strict=False)
    ]
    time_split_bounds = period_bounds[0] if recipe.split == "time" and period_bounds else {}
    drop_counts = corpus.drop_counts + folds[-1].drop_counts
    notes = [*_list_corpus_notes(corpus), *(note for fold in folds for note in fold.notes)]
    members = {
        "format_version": snapshot.FORMAT_VERSION,
        "task": recipe.task,
        "recipe": recipe.to_manifest_settings(),
        "sources": corpus.sources,
        "projects": corpus.projects,
        "generated": synthetic.SOURCE in corpus.sources,
        "rolled_back": not corpus.no_history_count,
        "label_origin": label_origin,
        "fixed_resolutions": corpus.fixed_resolutions,
        "valid_from": time_split_bounds.get("valid_from"),
        "test_from": time_split_bounds.get("test_from"),
        "folds": recipe.fold_count,
        "periods": period_bounds if recipe.fold_count else [],
        "files": files,
        "dropped": describe_drop_counts(drop_counts),
        "drop_counts": {reason.value: count for reason, count in sorted(drop_counts.items())},
        "placeholders": folds[-1].placeholder_counts,
        "bot_overrides": corpus.find_bot_overrides(),
        "unused_aliases": corpus.list_unused_aliases(),
        "notes": list(dict.fromkeys(notes)),
    }
    versions = {"bugmill": __version__, "pyarrow": pa.__version__}
    return {"hash": compute_manifest_hash(members), **members, "versions": versions}


def compute_manifest_hash(manifest: Mapping[str, Any]) -> str:
    hashed_members = {name: manifest[name] for name in _HASHED_MEMBERS}
    return hashlib.sha256(json.dumps(hashed_members, sort_keys=True).encode()).hexdigest()


def is_same_snapshot(stored: Mapping[str, Any], built: Mapping[str, Any]) -> bool:
    """Return whether the `stored` manifest describes the snapshot that was just `built`.

    Release 0.3.0 and earlier, whose manifests lack `drop_counts`, computed the hash differently. Their
    snapshots are compared by files and settings.
    """
    if "drop_counts" in stored:
        return bool(stored["hash"] == built["hash"])
    unset_defaults = {
        name: value for name, value in _RELEASE_0_3_DEFAULTS.items() if built["recipe"].get(name) == []
    }
    equivalent_recipes = (built["recipe"], built["recipe"] | unset_defaults)
    return stored.get("files") == built["files"] and stored.get("recipe") in equivalent_recipes


def _format_time(microseconds: int | None) -> str | None:
    if microseconds is None or microseconds == NEVER:
        return None
    return from_microseconds(microseconds).isoformat()


def _list_corpus_notes(corpus: Corpus) -> Iterator[str]:
    recipe = corpus.recipe
    if synthetic.SOURCE in corpus.sources:
        yield GENERATED_NOTE
    if corpus.no_history_count:
        yield (
            f"{corpus.no_history_count:,} of the {len(corpus):,} reports have no history, so their fields "
            "are final values, which may have been edited after filing."
        )
    if recipe.split in ("random", "kfold"):
        yield (
            f"The {recipe.split} split is the papers' protocol: it trains on reports filed after the test "
            "reports, so scores are higher than they would be in use."
        )
    if recipe.keep_placeholders:
        yield "Placeholder accounts and bots were kept as if they were people."
    if not recipe.disjoint:
        yield "A report or a duplicate cluster may be in more than one split."
    if recipe.include_restricted:
        yield RESTRICTED_NOTE
