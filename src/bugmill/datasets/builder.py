"""Writes a snapshot's files from a warehouse and a recipe."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bugmill import snapshot, tasks
from bugmill.common import progress
from bugmill.common.timestamps import NEVER
from bugmill.datasets.card import CARD_FILE, render_card
from bugmill.datasets.corpus import Corpus
from bugmill.datasets.drop_reasons import DropReason
from bugmill.datasets.export.identities import write_identities
from bugmill.datasets.fold_builder import FoldBuilder
from bugmill.datasets.manifest import create_manifest
from bugmill.datasets.pairs import PairsFoldBuilder
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.retrieval import RetrievalFoldBuilder
from bugmill.datasets.splits import TEST, VALID, Fold, Period, compute_test_periods
from bugmill.datasets.tables import REPORT_INDEX, join_labels, write_parquet
from bugmill.datasets.triage import TriageFoldBuilder
from bugmill.datasets.workspace import Workspace
from bugmill.errors import NotEnoughDataError

FOLD_BUILDERS: dict[str, type[FoldBuilder]] = {
    tasks.TRIAGE.name: TriageFoldBuilder,
    tasks.PAIRS.name: PairsFoldBuilder,
    tasks.RETRIEVAL.name: RetrievalFoldBuilder,
}
_SPLIT_TITLES = ("training", "validation", "test")
_STAGE_PROGRESS = 2
"""The progress units of loading the corpus, and of writing the shared tables. Each fold has as many."""


def write_snapshot(
    workspace: Workspace, warehouse: str | Path, recipe: Recipe, output_directory: Path
) -> dict[str, Any]:
    """Write the snapshot of `recipe` to the empty `output_directory`, and return its manifest."""
    total_progress = _STAGE_PROGRESS * (2 + max(recipe.fold_count, 1))
    with progress.track_step(f"Building {recipe.task}", total=total_progress) as step:
        corpus = Corpus(workspace, warehouse, recipe)
        step.advance(_STAGE_PROGRESS)
        builder = FOLD_BUILDERS[recipe.task](corpus)
        periods = compute_test_periods(builder.compute_row_times(), recipe) if recipe.is_split_by_time else []
        if periods:
            corpus.resolve_people(periods[0].test_from)
        folds = []
        built_folds = map(builder.build_time_fold, periods) if periods else builder.build_final_label_folds()
        for fold_number, fold in enumerate(built_folds, start=1):
            _require_examples(builder, fold, fold_number, recipe)
            _spill_labels(fold, fold_number, workspace)
            folds.append(fold)
            step.advance()
        row_counts = _write_shared_tables(corpus, periods, output_directory)
        step.advance(_STAGE_PROGRESS)
        for fold_number in range(1, len(folds) + 1):
            row_counts |= _write_splits(workspace, recipe, fold_number, output_directory)
            step.advance()
    write_identities(warehouse, output_directory)
    return _write_metadata(corpus, periods, folds, row_counts, output_directory)


def write_history(
    workspace: Workspace, warehouse: str | Path, recipe: Recipe, output_directory: Path
) -> dict[str, Any]:
    """Do as `write_snapshot` does, but with empty splits, for a task that has too few labels."""
    corpus = Corpus(workspace, warehouse, recipe)
    row_counts = _write_shared_tables(corpus, [], output_directory)
    for path in map(snapshot.get_table_path, snapshot.SPLITS):
        row_counts[path] = write_parquet(output_directory / path, tasks.get_task(recipe.task).schema, [])
    empty_fold = Fold([], Counter(), notes=["Its splits are empty: it serves only as a model's history."])
    write_identities(warehouse, output_directory)
    return _write_metadata(corpus, [], [empty_fold], row_counts, output_directory)


def _require_examples(builder: FoldBuilder, fold: Fold, fold_number: int, recipe: Recipe) -> None:
    for split_index, table in enumerate(fold.tables):
        if builder.has_examples(table) or (split_index == VALID and not recipe.has_validation_split):
            continue
        split_name = f"{_SPLIT_TITLES[split_index]} split"
        if recipe.fold_count:
            split_name += f" of fold {fold_number}"
        unknown_count = fold.drop_counts[DropReason.LABEL_UNKNOWN]
        cause = ""
        if unknown_count and split_index != TEST:
            cause = f" ({unknown_count:,} had no label yet at the cut-off)"
        advice = "change the splits with `bugmill build --ratios` or `bugmill build --split`"
        if recipe.test_from:
            advice = "move the cut-off with `bugmill build --test-from`"
        raise NotEnoughDataError(
            f"There are too few {builder.example_noun} to fill the {split_name}{cause}; "
            f"add more reports, or {advice}."
        )


def _spill_labels(fold: Fold, fold_number: int, workspace: Workspace) -> None:
    """Move the tables of `fold` to disk: many folds of a large corpus would not fit in memory."""
    for name, table in zip(snapshot.SPLITS, fold.tables, strict=True):
        write_parquet(workspace.directory / snapshot.get_table_path(name, fold_number), table.schema, [table])
    fold.tables.clear()


def _write_splits(workspace: Workspace, recipe: Recipe, fold_number: int, directory: Path) -> dict[str, int]:
    """Write a fold's splits from its spilled labels, and return each file's row count."""
    row_counts = {}
    for name in snapshot.SPLITS:
        labels = pq.ParquetFile(workspace.directory / snapshot.get_table_path(name, fold_number)).read()
        batches: Iterable[pa.Table] = [labels]
        if REPORT_INDEX in labels.column_names:
            batches = join_labels(
                directory / snapshot.get_table_path("reports"), snapshot.FILED.names, labels
            )
        path = snapshot.get_table_path(name, fold_number if recipe.fold_count else None)
        row_counts[path] = write_parquet(directory / path, tasks.get_task(recipe.task).schema, batches)
    return row_counts


def _write_shared_tables(corpus: Corpus, periods: list[Period], directory: Path) -> dict[str, int]:
    """Write the tables that all folds share, and return each file's row count."""
    row_counts = {}

    def write_table(name: str, schema: pa.Schema, batches: Iterable[pa.Table]) -> None:
        path = snapshot.get_table_path(name)
        row_counts[path] = write_parquet(directory / path, schema, batches)

    def add_keys(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.append_column("key", corpus.keys.take(batch[REPORT_INDEX]))

    write_table("links", snapshot.LINKS, [_create_link_table(corpus, periods)])
    write_table("reports", snapshot.REPORTS, corpus.workspace.stream_script("reports"))
    write_table("activity", snapshot.ACTIVITY, map(add_keys, corpus.workspace.stream_script("activity")))
    return row_counts


def _create_link_table(corpus: Corpus, periods: list[Period]) -> pa.Table:
    """Return the links that exist now or existed at a cut-off, each with the first time that it was known."""
    cutoffs = [*(period.test_from for period in periods), NEVER]
    links = pa.concat_tables(pa.table(vars(corpus.query_links(cutoff))) for cutoff in cutoffs)
    links = links.filter(pc.field("later") < len(corpus))
    links = links.group_by(["earlier", "later"]).aggregate([("known_at", "min")])
    links = links.sort_by([("later", "ascending"), ("earlier", "ascending")])
    known_at = pc.if_else(pc.equal(links["known_at_min"], NEVER), None, links["known_at_min"])
    columns = [corpus.keys.take(links["earlier"]), corpus.keys.take(links["later"]), known_at]
    return pa.table(columns, snapshot.LINKS.names)


def _write_metadata(
    corpus: Corpus, periods: list[Period], folds: list[Fold], row_counts: dict[str, int], directory: Path
) -> dict[str, Any]:
    """Write the dataset card and the manifest, and return the manifest."""
    files = {
        path: {"sha256": snapshot.compute_file_hash(directory / path), "rows": row_count}
        for path, row_count in sorted(row_counts.items())
    }
    label_origin = FOLD_BUILDERS[corpus.recipe.task].get_label_origin(corpus.recipe)
    manifest = create_manifest(corpus, label_origin, periods, folds, files)
    card = render_card(manifest, {path: pq.read_schema(directory / path) for path in files})
    (directory / CARD_FILE).write_text(card, encoding="utf-8", newline="\n")
    (directory / snapshot.MANIFEST_FILE).write_text(json.dumps(manifest, indent=2) + "\n", newline="\n")
    return manifest
