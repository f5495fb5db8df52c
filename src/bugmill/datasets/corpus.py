"""The reports in a recipe's scope, and their outcomes and duplicate links as of any cut-off.

Reports are indexed from 0 in filing order. Times are microseconds since the epoch, or `NEVER` if unknown.
Texts stay in the workspace, so memory does not grow with them.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bugmill.common.timestamps import NEVER
from bugmill.datasets.arrays import IntArray, Mask, encode_categories
from bugmill.datasets.label_leakage import LABEL_LEAKAGE_PATTERN
from bugmill.datasets.people import LoginAppearance, LoginResolver
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.scope import select_scope
from bugmill.datasets.staging import stage_warehouse
from bugmill.datasets.workspace import BATCH_ROWS, Workspace
from bugmill.warehouse.vocabulary.bots import BotClassifier

_REPORTS_QUERY = f"""
    SELECT snapshot_keys.key, coalesce(created, {NEVER}) AS created, project, source, has_history
    FROM snapshot_keys JOIN filed_reports USING (warehouse_row) ORDER BY report_index"""


@dataclass(frozen=True)
class Outcomes:
    """Each report's outcome as of a cut-off. `resolution` is in lower case."""

    resolution: pa.ChunkedArray
    label: pa.ChunkedArray
    is_placeholder: Mask
    known_at: IntArray

    @property
    def is_resolved(self) -> Mask:
        return np.asarray(self.resolution.is_valid())

    def has_resolution(self, resolutions: list[str]) -> Mask:
        return np.asarray(pc.is_in(self.resolution, pa.array(resolutions, pa.string())))


@dataclass(frozen=True)
class Links:
    """Duplicate links, with `earlier` < `later`. An index past the corpus's last is a report out of scope."""

    earlier: IntArray
    later: IntArray
    known_at: IntArray


class Corpus:
    """Loads the reports of `warehouse` that are in the scope of `recipe` into `workspace`.

    `drop_counts` counts the others, by reason.
    """

    def __init__(self, workspace: Workspace, warehouse: str | Path, recipe: Recipe) -> None:
        self.workspace, self.recipe = workspace, recipe
        staged = stage_warehouse(workspace, warehouse, recipe)
        self.vocabulary = staged.vocabulary
        self.fixed_resolutions = staged.fixed_resolutions
        self.duplicate_resolutions = staged.duplicate_resolutions
        self.drop_counts = select_scope(workspace, recipe, self.vocabulary)

        reports = workspace.query_table(_REPORTS_QUERY)
        self.keys: pa.Array = reports["key"].combine_chunks()
        self.created_at: IntArray = reports["created"].to_numpy()
        self.project_codes = encode_categories(reports["project"])
        self.projects: list[str] = sorted(reports["project"].drop_null().unique().to_pylist())
        self.sources: list[str] = sorted(reports["source"].unique().to_pylist())
        self.no_history_count = int((~reports["has_history"].to_numpy()).sum())

        workspace.run_script("outcomes", label=recipe.label)
        workspace.run_script("links")
        workspace.run_script("texts", label_leakage_pattern=LABEL_LEAKAGE_PATTERN)
        self._appearances = [LoginAppearance(*row) for row in workspace.run_script("logins").fetchall()]
        accounts = workspace.connection.execute("FROM raw_accounts").fetchall()
        self._login_resolver = LoginResolver(accounts, recipe.aliases)
        self.resolve_people(NEVER)

    def __len__(self) -> int:
        return len(self.created_at)

    def resolve_people(self, cutoff: int) -> None:
        """Map logins to people by what was known at `cutoff`, as the workspace's table `people`."""
        names = self._login_resolver.resolve_names(self._appearances, cutoff)
        bot_classifier = self.vocabulary.create_bot_classifier(self.recipe.placeholders)
        self._is_bot = {name: bot_classifier.is_bot(name) for name in names}
        placeholders = [not self.recipe.keep_placeholders and self._is_bot[name] for name in names]
        people = {
            "source": pa.array([appearance.source for appearance in self._appearances], pa.string()),
            "login": pa.array([appearance.login for appearance in self._appearances], pa.string()),
            "person": pa.array(names, pa.string()),
            "is_placeholder": pa.array(placeholders, pa.bool_()),
        }
        self.workspace.connection.register("people", pa.table(people))
        self._final_outcomes: Outcomes | None = None

    def find_bot_overrides(self) -> dict[str, bool]:
        """Return whether each person is a bot, where the warehouse disagrees with the name patterns.

        The warehouse also knows account types and the choices of `bugmill classify`.
        """
        pattern_classifier = BotClassifier(self.recipe.placeholders)
        people = sorted(self._is_bot.items())
        return {name: is_bot for name, is_bot in people if is_bot != pattern_classifier.is_bot(name)}

    def list_unused_aliases(self) -> list[str]:
        """Return the recipe's aliases whose login appears nowhere in scope."""
        known_logins = {appearance.login.casefold() for appearance in self._appearances}
        known_logins |= {person.casefold() for person in self.recipe.aliases.values()}
        return [login for login in self.recipe.aliases if login.casefold() not in known_logins]

    def query_outcomes(self, cutoff: int = NEVER) -> Outcomes:
        """Return the outcomes known before `cutoff`.

        Pass cut-offs in ascending order: reports.parquet stores the first outcome that a report had.
        """
        if cutoff == NEVER:
            self._final_outcomes = self._final_outcomes or self._read_outcomes("final_outcomes")
            return self._final_outcomes
        self.workspace.run_script("cutoff_outcomes", cutoff=cutoff)
        return self._read_outcomes("cutoff_outcomes")

    def query_links(self, cutoff: int = NEVER) -> Links:
        """Return the links known before `cutoff`, including those removed since."""
        rows = self.workspace.run_script("cutoff_links", cutoff=cutoff).to_arrow_table()
        return Links(*(column.to_numpy().astype(np.int64) for column in rows.columns))

    def read_summaries(self) -> pa.Array:
        rows = self.workspace.query_table("SELECT summary FROM texts ORDER BY report_index")
        return rows["summary"].combine_chunks()

    def stream_texts(self) -> pa.RecordBatchReader:
        query = self.workspace.connection.sql("SELECT summary, description FROM texts ORDER BY report_index")
        return query.to_arrow_reader(BATCH_ROWS)

    def _read_outcomes(self, table_name: str) -> Outcomes:
        rows = self.workspace.run_script("labels", outcome_table=table_name).to_arrow_table()
        return Outcomes(
            rows["resolution"], rows["label"], rows["is_placeholder"].to_numpy(), rows["known_at"].to_numpy()
        )
