"""Copies the warehouse's tables into a workspace, and rolls the reports back to filing time."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from bugmill.common.timestamps import compute_future_limit, to_microseconds
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.workspace import Workspace, open_warehouse_reader
from bugmill.warehouse.vocabulary import Vocabulary, classes, read_vocabulary
from bugmill.warehouse.vocabulary.renames import ScopedName

_IS_ROLLED_BACK_FIELD = (
    "field IN ('summary', 'description', 'type', 'status', 'resolution', 'priority', 'severity',"
    " 'assignee', 'reporter', 'project', 'key', 'component', 'version', 'link')"
)
_COPY_QUERIES = {
    "raw_reports": """
        SELECT source, id, key, former_keys, project, type, summary, description, status, resolution,
               priority, severity, components, versions, reporter, assignee, restricted, has_history,
               vanished_at IS NOT NULL AS vanished, epoch_us(created_at) AS created,
               epoch_us(updated_at) AS updated, epoch_us(resolved_at) AS resolved
        FROM reports""",
    "raw_changes": f"""
        SELECT source, report_id AS id, position, epoch_us(changed_at) AS changed, author,
               if({_IS_ROLLED_BACK_FIELD}, field, NULL) AS field,
               if({_IS_ROLLED_BACK_FIELD}, old_value, NULL) AS old_value,
               if({_IS_ROLLED_BACK_FIELD}, new_value, NULL) AS new_value
        FROM changes""",
    "raw_comments": """
        SELECT source, report_id AS id, author, epoch_us(created_at) AS created, private FROM comments""",
    "raw_links": """
        SELECT source, report_id AS id, outward, target_id, target_key FROM links WHERE type = 'duplicate'""",
    "raw_duplicate_notices": r"""
        SELECT source, report_id AS id, epoch_us(created_at) AS marked,
               regexp_extract(body, '(?m)^\*\*\* This bug [a-z ]+ (\d+) \*\*\*\s*\z', 1) AS target
        FROM comments WHERE contains(body, '*** This bug has been marked as a duplicate of')""",
    "raw_accounts": "SELECT source, login, account_id FROM people WHERE account_id IS NOT NULL",
}


@dataclass(frozen=True)
class StagedVocabulary:
    """The warehouse's `vocabulary`, and the lower-case resolutions that apply under a recipe."""

    vocabulary: Vocabulary
    fixed_resolutions: list[str]
    duplicate_resolutions: list[str]


def stage_warehouse(workspace: Workspace, warehouse: str | Path, recipe: Recipe) -> StagedVocabulary:
    """Create the tables of sql/normalize.sql and sql/filed.sql in `workspace`, from `warehouse`."""
    with open_warehouse_reader(warehouse) as source:
        vocabulary = read_vocabulary(source)
        workspace.copy_tables(source, _COPY_QUERIES)
    recipe_resolutions = vocabulary.add_synonyms("resolution", recipe.resolutions)
    fixed_resolutions = recipe_resolutions or vocabulary.list_resolutions(classes.FIXED)
    workspace.connection.register("renames", _create_rename_table(vocabulary))
    vocabulary.define_macros(workspace.connection, fixed_resolutions)
    future_from = to_microseconds(compute_future_limit())
    workspace.run_script("normalize", future_from=future_from)
    workspace.run_script("filed")
    return StagedVocabulary(vocabulary, fixed_resolutions, vocabulary.list_resolutions(classes.DUPLICATE))


def _create_rename_table(vocabulary: Vocabulary) -> pa.Table:
    column_names = [*ScopedName._fields, "new_name"]
    rows = [(*old_name, new_name) for old_name, new_name in vocabulary.renames.items()]
    columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(len(column_names))]
    return pa.table(columns, column_names)
