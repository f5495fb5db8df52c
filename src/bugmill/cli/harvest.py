"""`bugmill harvest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from bugmill.cli.options import Json, Projects
from bugmill.cli.output import print_json, print_result, print_table
from bugmill.errors import UsageError

if TYPE_CHECKING:
    from bugmill.warehouse.ingestion.harvesting import HarvestResult

_MAX_LISTED_REPORTS = 10


def run_command(
    url: Annotated[
        str,
        typer.Argument(metavar="URL", help="Any page of the tracker, or apache, mozilla, eclipse or gcc."),
    ],
    warehouse: Annotated[
        Path | None, Option("--warehouse", "-w", metavar="WAREHOUSE", help="The warehouse directory.")
    ] = None,
    project: Projects = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Only reports changed on or after this.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Only reports filed before this.")] = None,
    query: Annotated[
        str | None,
        Option(metavar="Q", help="Only reports that match this JQL, or these Bugzilla parameters."),
    ] = None,
    list_projects: Annotated[bool, Option("--list-projects", help="List the projects and exit.")] = False,
    full: Annotated[bool, Option("--full", help="Also fetch unchanged reports.")] = False,
    pages: Annotated[bool, Option("--pages", help="Read a Bugzilla's pages even if it has an API.")] = False,
    ignore_robots: Annotated[
        bool,
        Option("--ignore-robots", help="Ignore robots.txt. Use it only with the site's permission."),
    ] = False,
    connections: Annotated[int, Option(metavar="N", help="Maximum concurrent requests.")] = 4,
    rate: Annotated[
        float | None,
        Option(metavar="N", help="Maximum requests per second. Default: 40, lower on known sites."),
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Timeout of one request.")] = 150,
    ca_file: Annotated[Path | None, Option(metavar="FILE", help="A private CA's certificate (PEM).")] = None,
    json: Json = False,
) -> None:
    """Fetch a Jira's or Bugzilla's reports; run it again to resume or refresh.

    Credentials come from BUGMILL_HOST, BUGMILL_TOKEN and, for Jira Cloud, BUGMILL_EMAIL.
    """
    from bugmill.api import harvest as api

    if list_projects:
        projects = api.list_projects(url, pages=pages, ignore_robots=ignore_robots, ca_file=ca_file)
        if json:
            print_json(projects)
        else:
            print_table(("project", "name"), ((listed.key, listed.name) for listed in projects))
        return
    if warehouse is None:
        raise UsageError("Missing option -w: pass the warehouse directory.")
    result = api.harvest(
        url,
        warehouse,
        projects=project,
        connections=connections,
        since=since,
        until=until,
        query=query,
        full=full,
        pages=pages,
        ignore_robots=ignore_robots,
        rate=rate,
        timeout=timeout,
        ca_file=ca_file,
    )
    if json:
        print_json(result)
    else:
        print_result(format_harvest_summary(result))
    raise typer.Exit(0 if result.complete else 1)


def format_harvest_summary(result: "HarvestResult") -> str:
    """Return the counts of `result`, its first hidden and failed reports, and whether it is complete."""
    access = "signed in" if result.signed_in else "anonymous"
    lines = [
        f"{result.source} ({result.dialect}, {access}): {result.reports:,} reports, {result.added:,} new, "
        f"{result.updated:,} updated, {len(result.hidden):,} hidden, {len(result.failed):,} failed."
    ]
    if result.hidden:
        keys = ", ".join(result.hidden[:_MAX_LISTED_REPORTS])
        if len(result.hidden) > _MAX_LISTED_REPORTS:
            keys += ", ..."
        lines.append(f"Hidden or deleted: {keys} ({result.vanished:,} stored, and marked as vanished).")
    lines += [
        f"Failed: {failure.report} ({failure.reason})." for failure in result.failed[:_MAX_LISTED_REPORTS]
    ]
    lines += [*result.unexplained, *result.notes]
    if result.complete:
        lines.append("Complete: every report that the tracker lists is accounted for.")
    else:
        lines.append("Incomplete: run this again to retry; --json lists every report.")
    return "\n".join(lines)
