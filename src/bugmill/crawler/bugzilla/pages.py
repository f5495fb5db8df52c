"""A Bugzilla without a REST API: bug lists as CSV, bugs as XML, and each bug's history as HTML."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import parse_qs, urlencode, urlsplit
from zoneinfo import ZoneInfo

from bs4 import BeautifulSoup
from protego import Protego

from bugmill import formats
from bugmill.crawler.bugzilla.base import COUNT_PAGE_SIZE, BugStub, BugzillaCollector, SearchPage
from bugmill.crawler.bugzilla.time_zones import filter_zones_by_abbreviation, filter_zones_by_offset
from bugmill.crawler.collector import Collector, Project, Scope
from bugmill.crawler.concurrency import run_concurrently
from bugmill.crawler.http.client import HttpClient, QueryParams
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    AuthenticationRequiredError,
    HiddenReportError,
    RequestRejectedError,
    RobotsDisallowedError,
    TransientError,
    is_recoverable,
)
from bugmill.crawler.http.response import Response
from bugmill.crawler.http.robots import ROBOTS_USER_AGENT, fetch_robots_txt
from bugmill.errors import BugmillError, FormatError
from bugmill.formats.bugzilla import xml_export
from bugmill.formats.decoding import decode_text
from bugmill.formats.options import ParseOptions
from bugmill.records import ReportVersion

_TIME_ZONE_SAMPLE_SIZE = 20
_ERROR_ELEMENT = re.compile(rb"""id=["']error_msg["']""")
_LOGIN_FORM = re.compile(rb"""id=["']Bugzilla_login["']""")
_HISTORY_TIME = re.compile(rb">\s*(?P<time>\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?) (?P<zone>[A-Z]{2,5})\s*<")


async def probe_pages(client: HttpClient, credentials: Credentials | None) -> Collector:
    robots = Protego.parse("" if client.config.ignore_robots else await fetch_robots_txt(client))
    if delay_seconds := robots.crawl_delay(ROBOTS_USER_AGENT):
        client.rate_limiter.lower_rate(1 / delay_seconds)
    collector = PagesCollector(client, robots)
    try:
        await collector.fetch_bug_elements([])
    except RequestRejectedError as error:
        is_bugzilla_error_page = error.status == 200 and error.server_message
        if not is_bugzilla_error_page:
            raise
    return collector


class PagesCollector(BugzillaCollector):
    """Its `dialect_state` holds the names of the time zones that the server may be in."""

    dialect = "bugzilla-pages"
    max_batch_size = 50
    uses_api = False

    def __init__(self, client: HttpClient, robots: Protego) -> None:
        super().__init__(client)
        self._robots = robots

    @property
    def _zone_name(self) -> str | None:
        return self.dialect_state[0] if self.dialect_state else None

    async def sign_in(self, credentials: Credentials) -> None:
        raise BugmillError(
            f"The pages of {self.client.host} ignore API keys, so the harvest would be anonymous; unset "
            "BUGMILL_TOKEN to harvest only public reports."
        )

    async def _request_page[T](
        self,
        parse_response: Callable[[Response], T],
        script: str,
        params: QueryParams,
        is_splittable: bool = False,
    ) -> T:
        url = f"{self.client.base_url}/{script}"
        if not self._robots.can_fetch(f"{url}?{urlencode(params)}", ROBOTS_USER_AGENT):
            raise RobotsDisallowedError(
                f"The robots.txt of {self.client.host} forbids reading {script}, which is required without a "
                "REST API; check the URL, and if you have the site's permission add --ignore-robots.",
                403,
            )

        def check_and_parse(response: Response) -> T:
            self._raise_if_error_page(response)
            return parse_response(response)

        return await self.client.request(
            check_and_parse, url, params, accept="*/*", is_splittable=is_splittable
        )

    def _raise_if_error_page(self, response: Response) -> None:
        """Error and login pages have status 200, even if CSV or XML was requested."""
        if not response.is_html:
            return
        host = self.client.host
        if _LOGIN_FORM.search(response.body):
            message = f"{host} shows its pages only after a login; ask the site for an export."
            raise AuthenticationRequiredError(message, 200)
        if _ERROR_ELEMENT.search(response.body):
            element = _parse_html(response).select_one("#error_msg")
            server_message = self.client.sanitize_message(element.get_text() if element else "")
            message = f"{host} rejected the request ({server_message}); check the projects and filters."
            raise RequestRejectedError(message, 200, server_message)

    async def list_projects(self) -> list[Project]:
        names = await self._request_page(_parse_product_names, "describecomponents.cgi", [])
        return [Project(name, name) for name in names]

    async def find_unlisted_project(self, name: str) -> Project | None:
        """Read the product's exact spelling from one of its bugs."""
        page = await self._search_bugs(self._build_params(Scope(name)), 1)
        if not page.bugs:
            return None
        for element in await self.fetch_bug_elements([str(page.bugs[0].id)]):
            product = None if xml_export.get_bug_error(element) else self._parse_bug(element).report.project
            if product and product.casefold() == name.casefold():
                return Project(product, product)
        return None

    async def _search_bugs(
        self, params: QueryParams, page_size: int, time_fields: Sequence[str] = ()
    ) -> SearchPage:
        params = [*params, ("limit", page_size), ("ctype", "csv"), ("columnlist", "opendate,changeddate")]
        bugs = await self._request_page(_parse_bug_list, "buglist.cgi", params, page_size > COUNT_PAGE_SIZE)
        if bugs and not self._zone_name:
            sample = bugs[:: 1 + len(bugs) // _TIME_ZONE_SAMPLE_SIZE]
            await self._infer_time_zone([str(bug.id) for bug in sample])
        for bug in bugs:
            bug.creation_time = self._add_utc_offset(bug.creation_time)
            bug.last_change_time = self._add_utc_offset(bug.last_change_time)
        return SearchPage(bugs)

    def _add_utc_offset(self, local_text: str | None) -> str | None:
        local_time = _parse_local_time(local_text or "")
        if not (local_time and self._zone_name):
            return None
        return local_time.replace(tzinfo=ZoneInfo(self._zone_name)).isoformat()

    async def _infer_time_zone(self, bug_ids: list[str]) -> None:
        with suppress(TransientError, FormatError):
            for element in await self.fetch_bug_elements(bug_ids, ("bug_id", "creation_ts", "delta_ts")):
                if not xml_export.get_bug_error(element):
                    self._parse_bug(element)

    async def fetch_batch(self, report_ids: Sequence[str]) -> list[ReportVersion]:
        versions = []

        async def load_bug(element: bytes) -> None:
            try:
                versions.extend(await self._load_bug_with_history(element))
            except BugmillError as error:
                if not is_recoverable(error):
                    raise

        await run_concurrently(map(load_bug, await self.fetch_bug_elements(report_ids)))
        return versions

    async def fetch_report(self, report_id: str) -> list[ReportVersion]:
        elements = await self.fetch_bug_elements([report_id])
        if not elements:
            raise FormatError("the tracker's XML omits it")
        return await self._load_bug_with_history(elements[0])

    async def fetch_bug_elements(self, bug_ids: Sequence[str], fields: Sequence[str] = ()) -> list[bytes]:
        """Return the `<bug>` element of each of `bug_ids`, with only `fields` if any are given."""
        params = [("ctype", "xml"), ("excludefield", "attachmentdata")]
        params += [("id", bug_id) for bug_id in bug_ids]
        params += [("field", field) for field in fields]
        return await self._request_page(_parse_bug_elements, "show_bug.cgi", params, len(bug_ids) > 1)

    def _parse_bug(self, element: bytes) -> ReportVersion:
        """Parse a `<bug>` element, and narrow the candidate time zones by its UTC offsets."""
        version = self.parse_payload("bugzilla-xml", element)
        for time in filter(None, (version.report.created_at, version.report.updated_at)):
            self.dialect_state = filter_zones_by_offset(self.dialect_state, time)
        return version

    async def _load_bug_with_history(self, element: bytes) -> list[ReportVersion]:
        if xml_export.get_bug_error(element):
            raise HiddenReportError
        bug = self._parse_bug(element)
        parse_history = partial(self._parse_history, bug.report.updated_at)
        # This is rejected if the bug has just been hidden, which the next request for its XML will show.
        return [bug, await self._request_page(parse_history, "show_activity.cgi", [("id", bug.report.id)])]

    def _parse_history(self, bug_updated_at: datetime | None, response: Response) -> ReportVersion:
        match = _HISTORY_TIME.search(response.body)
        if match and (local_time := _parse_local_time(match["time"].decode())):
            abbreviation = match["zone"].decode()
            self.dialect_state = filter_zones_by_abbreviation(self.dialect_state, local_time, abbreviation)
        options = ParseOptions(zone=self._zone_name) if self._zone_name else ParseOptions()
        # The page is ordered by `fetched_at`, which must follow the bug even if the local clock is slow.
        fetched_at = datetime.now(UTC)
        if bug_updated_at:
            fetched_at = max(fetched_at, bug_updated_at + timedelta.resolution)
        return formats.parse_report_version(
            "bugzilla-activity", self.source, response.body, options.encode(), fetched_at
        )


def _parse_html(response: Response) -> BeautifulSoup:
    return BeautifulSoup(decode_text(response.body), "lxml")


def _parse_product_names(response: Response) -> list[str]:
    """A site with one product shows its components instead, whose links also name the product."""
    names: set[str] = set()
    for link in _parse_html(response).select("#bugzilla-body a[href*='product=']"):
        names.update(parse_qs(urlsplit(str(link["href"])).query).get("product", ()))
    if not names and b"bugzilla-body" not in response.body:
        raise FormatError("the response is not a list of products")
    return sorted(names)


def _parse_local_time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _parse_bug_list(response: Response) -> list[BugStub]:
    """Return the rows of a CSV bug list, with their times as naive local text."""
    text = decode_text(response.body).lstrip("\ufeff")
    if not text.startswith(("bug_id,", "bug_id;")):
        raise FormatError("the response is not a CSV list of bugs")
    try:
        return [
            BugStub(int(row["bug_id"]), row["opendate"], row["changeddate"])
            for row in csv.DictReader(io.StringIO(text), delimiter=text[len("bug_id")])
        ]
    except (csv.Error, KeyError, TypeError, ValueError):
        raise FormatError("the list of bugs is truncated or has unexpected columns") from None


def _parse_bug_elements(response: Response) -> list[bytes]:
    if not response.body.rstrip().endswith(b"</bugzilla>"):
        raise FormatError("the response is not Bugzilla's XML, or is truncated")
    return list(xml_export.split_bug_elements(response.body))
