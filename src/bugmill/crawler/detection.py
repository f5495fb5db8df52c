"""Detect the tracker at an address by running the probes that the registered trackers declare."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name

import httpx

from bugmill.crawler.addresses import Address, find_known_site, parse_address
from bugmill.crawler.collector import Collector
from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.credentials import Credentials
from bugmill.crawler.http.errors import (
    AuthenticationRequiredError,
    ConnectionFailedError,
    RedirectError,
    RequestRejectedError,
    TransientError,
)
from bugmill.crawler.registry import list_probes, load_tracker_types
from bugmill.crawler.sync.cursors import SiteState
from bugmill.crawler.tracker_type import Probe
from bugmill.errors import BugmillError, UsageError
from bugmill.formats.sources import make_source_name

ProbeFunction = Callable[[HttpClient, Credentials | None], Awaitable[Collector]]

_MAX_REDIRECTS = 3
_NO_TRACKER_STATUSES = (200, 404, 405, 410)


async def detect_tracker(
    client: HttpClient, address: Address, site_states: Mapping[str, SiteState], use_pages: bool
) -> Collector:
    """Return the collector for `address`, signed in if the credentials belong to its host.

    `site_states` holds the sources that were harvested before. Their dialect is probed first, so a refresh
    needs one probe. `use_pages` restricts detection to collectors that read web pages.
    """
    detector = _Detector(client, site_states, use_pages)
    collector = await detector.probe_address(address)
    if not collector and not detector.is_access_denied():
        redirected_address = await _follow_home_page_redirect(client, address)
        if redirected_address:
            collector = await detector.probe_address(redirected_address)
    if not collector:
        raise detector.create_error(address)
    client.retry_policy.host_is_verified = True
    await _sign_in_if_configured(collector, address)
    return collector


class _Detector:
    """Runs probes, and collects their errors to explain a failure."""

    def __init__(self, client: HttpClient, site_states: Mapping[str, SiteState], use_pages: bool) -> None:
        self._client = client
        self._site_states = site_states
        self._use_pages = use_pages
        self._errors: list[RequestRejectedError | TransientError] = []

    async def probe_address(self, address: Address) -> Collector | None:
        base_urls = sorted(address.base_urls, key=lambda url: make_source_name(url) not in self._site_states)
        site_state = self._site_states.get(make_source_name(base_urls[0]))
        expected_dialect = site_state.dialect if site_state else address.expected_dialect
        had_api = site_state is not None and site_state.uses_api
        for probe, base_url in self._order_attempts(base_urls, expected_dialect):
            # Web pages show less than an API, and must not bypass one that is closed or briefly broken.
            if not (probe.uses_api or self._use_pages) and (had_api or self.is_access_denied()):
                break
            try:
                return await self._run_probe(probe, base_url, expected_dialect)
            except ConnectionFailedError as error:
                raise BugmillError(
                    f"{self._client.host} cannot be reached ({error.reason}); check the URL, the network "
                    "and any proxy."
                ) from None
            except (RequestRejectedError, TransientError) as error:
                if isinstance(error, TransientError) and not error.is_request_specific:
                    raise
                self._errors.append(error)
        return None

    def is_access_denied(self) -> bool:
        return any(map(_is_access_denial, self._errors))

    def create_error(self, address: Address) -> BugmillError:
        """Return the most informative of the reasons why every probe failed."""
        for error in self._errors:
            if isinstance(error, AuthenticationRequiredError | RedirectError):
                return BugmillError(str(error))
        for error in self._errors:
            if error.status not in _NO_TRACKER_STATUSES:
                return BugmillError(str(error))
        tracker_names = " or ".join(tracker.display_name for tracker in load_tracker_types())
        return BugmillError(
            f"No {tracker_names} responds at {address.base_urls[0]}; pass the URL of the tracker's home page "
            "or of one of its reports."
        )

    def _order_attempts(self, base_urls: list[str], expected_dialect: str | None) -> list[tuple[Probe, str]]:
        """The expected dialect comes first. Unless it reads web pages, all APIs come before any pages."""
        probes = [probe for probe in list_probes() if not (self._use_pages and probe.uses_api)]
        probes.sort(key=lambda probe: expected_dialect not in probe.dialects)
        attempts = [(probe, base_url) for base_url in base_urls for probe in probes]
        if not any(expected_dialect in probe.dialects and not probe.uses_api for probe in probes):
            attempts.sort(key=lambda attempt: not attempt[0].uses_api)
        return attempts

    async def _run_probe(self, probe: Probe, base_url: str, expected_dialect: str | None) -> Collector:
        probe_function: ProbeFunction = resolve_name(probe.function)
        redirect_count = 0
        while True:
            credentials = self._configure_client(base_url, expected_dialect)
            try:
                return await probe_function(self._client, credentials)
            except RedirectError as redirect:
                redirect_count += 1
                new_base_url = _find_redirected_base_url(base_url, redirect.location)
                if new_base_url is None or redirect_count > _MAX_REDIRECTS:
                    raise
                base_url = new_base_url

    def _configure_client(self, base_url: str, expected_dialect: str | None) -> Credentials | None:
        client = self._client
        credentials = client.set_base_url(base_url)
        if site := find_known_site(base_url):
            client.set_default_rate(site.requests_per_second)
        for tracker in load_tracker_types():
            if expected_dialect and (check_name := tracker.detection_checks.get(expected_dialect)):
                client.response_checks.append(partial(resolve_name(check_name), client.host))
        return credentials


def _is_access_denial(error: RequestRejectedError | TransientError) -> bool:
    """A 403 does not count, since a web server also sends it for a script that is not enabled."""
    if isinstance(error, AuthenticationRequiredError):
        return error.status != 403
    return isinstance(error, RequestRejectedError) and error.status == 400 and bool(error.server_message)


def _find_redirected_base_url(base_url: str, location: httpx.URL) -> str | None:
    """Return the new base URL if `location` is a probed path, as when a site moves or requires HTTPS."""
    target = str(location)
    probe = next((probe for probe in list_probes() if target.endswith(probe.path)), None)
    if probe is None or location.scheme not in ("http", "https"):
        return None
    base_path = base_url.split("/", 3)[3:] if probe.path_is_at_host_root else []
    return "/".join([target.removesuffix(probe.path), *base_path])


async def _follow_home_page_redirect(client: HttpClient, address: Address) -> Address | None:
    """Return the address that the home page redirects to, as from a bare host to its `/jira`."""
    client.set_base_url(address.base_urls[0])
    with suppress(RequestRejectedError, TransientError, UsageError):
        try:
            await client.request(lambda response: None, f"{client.base_url}/", accept="text/html")
        except RedirectError as redirect:
            new_address = parse_address(str(redirect.location))
            return new_address if new_address.base_urls[0] not in address.base_urls else None
    return None


async def _sign_in_if_configured(collector: Collector, address: Address) -> None:
    client, credentials = collector.client, collector.client.credentials
    if not credentials:
        return
    if credentials.can_send_to(client.base_url):
        await collector.sign_in(credentials)
        collector.signed_in = True
    elif credentials.matches_host(address.base_urls[0]):
        raise BugmillError(
            f"{credentials.host} redirects to {client.base_url}, where BUGMILL_TOKEN is not sent; if that "
            "is the tracker, use its URL and set BUGMILL_HOST to its host."
        )
    else:
        collector.notes.add(
            f"BUGMILL_TOKEN is for {credentials.host}, so {client.host} was read anonymously."
        )
