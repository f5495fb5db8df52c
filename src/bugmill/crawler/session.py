"""A connection to a tracker, for synchronous callers.

Requests run on an event loop in a background thread. That works inside another event loop, as in Jupyter,
and lets the caller commit one batch while the next is being fetched.
"""

import asyncio
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from difflib import get_close_matches

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from msgspec.structs import replace

from bugmill.crawler.addresses import parse_address
from bugmill.crawler.collector import Collector, Project, Scope
from bugmill.crawler.concurrency import run_concurrently
from bugmill.crawler.detection import detect_tracker
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.config import HttpConfig
from bugmill.crawler.http.credentials import read_credentials
from bugmill.crawler.http.errors import (
    CREDENTIALS_ADVICE,
    RequestRejectedError,
    is_recoverable,
    suppress_not_found,
)
from bugmill.crawler.sync.cursors import SiteState, SyncCursor
from bugmill.crawler.sync.fetcher import Fetcher
from bugmill.crawler.sync.scope_sync import ScopeSync
from bugmill.crawler.sync.write_buffer import CommitBatch
from bugmill.errors import BugmillError, UsageError

COMMIT_INTERVAL_SECONDS = 1.0
"""The longest time that a fetched report stays in the write buffer."""


class Session:
    def __init__(self, portal: BlockingPortal, collector: Collector) -> None:
        self.collector = collector
        self._portal = portal
        self._projects: list[Project] | None = None

    def list_projects(self) -> list[Project]:
        if self._projects is None:
            projects = self._portal.call(self.collector.list_projects)
            self._projects = sorted(projects, key=lambda project: project.key)
        return self._projects

    def resolve_scopes(
        self, project_names: Sequence[str], filters: Scope, has_cursor: Callable[[Scope], bool]
    ) -> list[Scope]:
        """Return `filters` applied to each project. Only scopes without a cursor cost validation requests."""
        scopes = [replace(filters, project=name) for name in project_names]
        if not all(map(has_cursor, scopes)):
            scopes = [replace(filters, project=self._resolve_project_key(name)) for name in project_names]
        if not project_names and self.collector.requires_project:
            self._require_visible_projects()
            scopes = [replace(filters, project=project.key) for project in self.list_projects()]
        scopes = list(dict.fromkeys(scopes)) or [filters]
        if not has_cursor(scopes[0]) and (filters.query or not scopes[0].project):
            # On a site that requires a login, this is also the first request to be rejected.
            self._portal.call(self.collector.validate_query, scopes[0])
        return scopes

    def restore_site_state(self, previous: SiteState | None, *, full: bool) -> SiteState:
        """Give the collector its stored `dialect_state`, and return the site's state for this harvest."""
        collector = self.collector
        collector.dialect_state = previous.dialect_state if previous else []
        if previous and previous.signed_in and not (collector.signed_in or full):
            raise UsageError(
                f"{collector.source} was last harvested with a token, without which its private reports "
                "would be marked as vanished; set BUGMILL_HOST and BUGMILL_TOKEN, or continue anonymously "
                "with `bugmill harvest --full`."
            )
        invalidated_at = previous.invalidated_at if previous else None
        has_more_access = previous and (
            collector.signed_in > previous.signed_in or collector.uses_api > previous.uses_api
        )
        return SiteState(
            dialect=collector.dialect,
            signed_in=collector.signed_in,
            uses_api=collector.uses_api,
            invalidated_at=datetime.now(UTC) if full or has_more_access else invalidated_at,
        )

    def sync_scopes(
        self,
        fetcher: Fetcher,
        cursors: Mapping[Scope, SyncCursor | None],
        site_state: SiteState,
        *,
        is_whole_site: bool,
    ) -> Generator[CommitBatch, None, None]:
        """Yield the batches that bring the scopes in `cursors` up to date.

        After an error, the reports fetched so far are yielded before the error is raised.
        """
        future = self._portal.start_task_soon(_sync_all_scopes, fetcher, cursors, site_state, is_whole_site)
        is_last = False
        try:
            while not is_last:
                batch, is_last = self._portal.call(fetcher.buffer.take_batch, COMMIT_INTERVAL_SECONDS)
                yield batch
        except BaseException:
            future.cancel()
            raise
        future.result()

    def _require_visible_projects(self) -> None:
        if not self.list_projects():
            raise BugmillError(f"{self.collector.source} shows no projects; {CREDENTIALS_ADVICE}.")

    def _resolve_project_key(self, name: str) -> str:
        """Return the key of the project whose key or name is `name`, ignoring case."""
        projects: list[Project] = []
        with suppress_not_found():
            projects = self.list_projects()
        keys_by_label = {project.name.casefold(): project.key for project in projects}
        keys_by_label |= {project.key.casefold(): project.key for project in projects}
        key = name if name in keys_by_label.values() else keys_by_label.get(name.strip().casefold())
        if key:
            return key
        with suppress_not_found():
            if project := self._portal.call(self.collector.find_unlisted_project, name.strip()):
                return project.key
        self._require_visible_projects()
        similar_labels = get_close_matches(name.casefold(), keys_by_label)
        if similar_keys := dict.fromkeys(keys_by_label[label] for label in similar_labels):
            advice = f"did you mean {' or '.join(similar_keys)}?"
        else:
            advice = "`bugmill harvest --list-projects` shows them."
        account = "this account" if self.collector.signed_in else "anonymous users"
        raise UsageError(f"{self.collector.source} shows no project {name!r} to {account}; {advice}")


async def _sync_all_scopes(
    fetcher: Fetcher, cursors: Mapping[Scope, SyncCursor | None], site_state: SiteState, is_whole_site: bool
) -> None:
    scopes = list(cursors)
    scope_slots = asyncio.Semaphore(fetcher.collector.client.config.connections)

    async def sync_scope(scope: Scope) -> None:
        async with scope_slots:
            scope_sync = ScopeSync(fetcher, scope, cursors.get(scope), site_state.invalidated_at)
            try:
                await (scope_sync.run() if scope in cursors else scope_sync.refetch_stored_reports())
            except RequestRejectedError as error:
                if len(scopes) == 1 or not is_recoverable(error):
                    raise
                fetcher.stats.discrepancies.append(f"{scope.project} was not finished: {error}")

    try:
        removed_projects: set[str] = set()
        if is_whole_site and scopes[0].project:
            removed_projects = fetcher.stored_reports.get_projects() - {scope.project for scope in scopes}
        await run_concurrently(map(sync_scope, [*scopes, *map(Scope, sorted(removed_projects))]))
    finally:
        fetcher.buffer.close()


@contextmanager
def open_session(
    url: str, config: HttpConfig, site_states: Mapping[str, SiteState], *, use_pages: bool = False
) -> Iterator[Session]:
    """Detect the tracker at `url`, and sign in if the environment holds its credentials."""
    address, credentials = parse_address(url), read_credentials()
    with ExitStack() as stack:
        if credentials:
            stack.enter_context(credentials.redact_http_logs())
        client = HttpClient(config, credentials)
        portal = stack.enter_context(start_blocking_portal())
        stack.enter_context(portal.wrap_async_context_manager(client))
        try:
            yield Session(portal, portal.call(detect_tracker, client, address, site_states, use_pages))
        except httpx.InvalidURL:
            raise UsageError(
                "The URL or the query is invalid or too long for a request; correct or shorten it."
            ) from None
