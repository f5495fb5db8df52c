"""`bugmill.harvest` and `bugmill.list_projects`."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path

from bugmill.crawler.collector import Project
from bugmill.crawler.http.config import HttpConfig
from bugmill.crawler.session import open_session
from bugmill.warehouse.ingestion.harvesting import (
    HarvestResult,
    harvest_tracker,
    make_filter_scope,
    make_http_config,
)


def harvest(
    url: str,
    warehouse: str | Path,
    *,
    projects: Iterable[str] | None = None,
    connections: int = 4,
    since: str | date | None = None,
    until: str | date | None = None,
    query: str | None = None,
    full: bool = False,
    pages: bool = False,
    ignore_robots: bool = False,
    rate: float | None = None,
    timeout: float = HttpConfig.timeout_seconds,
    ca_file: str | Path | None = None,
) -> HarvestResult:
    """Fetch the reports of a Jira or Bugzilla, with their comments, history and links, into a warehouse.

    Call it again to resume or refresh. Credentials are read from the environment variables BUGMILL_HOST,
    BUGMILL_TOKEN and, for Jira Cloud, BUGMILL_EMAIL.

    Args:
        url: The URL of any page of the tracker, or a short name: `apache`, `mozilla`, `eclipse` or `gcc`.
        warehouse: The warehouse directory. It is created if it does not exist.
        projects: Jira project keys or names, or Bugzilla products. By default, all.
        connections: The maximum number of concurrent requests, from 1 to 32.
        since: Select reports last changed at or after this time. It is in UTC unless it has an offset.
        until: Select reports created before this time.
        query: Select reports that match this JQL, or these Bugzilla search parameters.
        full: Also fetch the reports whose time of last change is unchanged.
        pages: Read a Bugzilla's web pages even if it has a REST API.
        ignore_robots: Read web pages that robots.txt disallows. Set it only with the site's permission.
        rate: The maximum number of requests per second. By default 40, and lower on known sites.
        timeout: The timeout of one request, in seconds.
        ca_file: A PEM file with the certificate of a private certificate authority.

    Returns:
        The counts and outcomes. A report that fails raises no error, so check `complete`.

    Raises:
        UsageError: An argument is invalid, or names a project that the tracker does not show.
        BugmillError: The tracker is unreachable, denies access or keeps failing. The reports fetched
            before the error remain stored.
    """
    config = make_http_config(connections, rate, timeout, ca_file, ignore_robots)
    project_names = [projects] if isinstance(projects, str) else list(projects or ())
    filters = make_filter_scope(since, until, query)
    return harvest_tracker(url, warehouse, project_names, filters, config, full=full, pages=pages)


def list_projects(
    url: str, *, pages: bool = False, ignore_robots: bool = False, ca_file: str | Path | None = None
) -> list[Project]:
    """List the Jira projects or Bugzilla products that a tracker shows, with credentials as for `harvest`.

    Args:
        url: The URL of any page of the tracker, or a short name.
        pages: Read a Bugzilla's web pages even if it has a REST API.
        ignore_robots: Read web pages that robots.txt disallows. Set it only with the site's permission.
        ca_file: A PEM file with the certificate of a private certificate authority.

    Returns:
        The projects, sorted by key. Each has a `key` and a `name`.

    Raises:
        UsageError: An argument is invalid.
        BugmillError: The tracker is unreachable or denies access.
    """
    config = make_http_config(connections=1, ca_file=ca_file, ignore_robots=ignore_robots)
    with open_session(url, config, {}, use_pages=pages) as session:
        return session.list_projects()
