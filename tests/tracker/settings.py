"""The configuration of a mock tracker, and its credentials."""

from dataclasses import dataclass, field

from tests.tracker.faults import Faults

TOKEN = "L00pbackT0kenL00pbackT0kenL00pbackT0ken0"
EMAIL = "harvester@example.org"
CLOUD_ID = "00000000-0000-4000-8000-00000000c10d"


@dataclass(slots=True, kw_only=True)
class Settings:
    """Each dialect's `defaults` override these. `port` and `tls` are read once, at the start."""

    port: int = 0
    tls: bool = False
    path: str = ""
    """The context path, such as /jira or /bugzilla."""
    zone: str = "America/Los_Angeles"
    """Bugzilla's own zone, or the profile zone of Jira's users."""
    delay_seconds: float = 0.0
    """Seconds added to every round trip."""
    faults: Faults | None = None
    timeout_above_rows: int | None = None
    """A page of more reports than this stalls, then ends in a gateway error."""
    stall_seconds: float = 0.0
    """The duration of that stall."""
    retry_after_seconds: int = 0
    """The Retry-After header of the `throttled` fault. Data Center often sends 0."""
    barrier: str | None = None
    """`login`: anonymous clients are rejected. `sso`: they are redirected to a form. `challenge`: everyone
    gets a proof-of-work page with status 200. `maintenance`: everyone gets 503."""
    max_page_size: int = 10_000
    """Larger pages are silently truncated to this. Jira's default is 1000, and 100 on Cloud."""
    index_lag_seconds: float = 0.0
    """For how long after a change a search still matches the report as it was."""
    lag_hides_reports: bool = False
    """During that time a search does not find the report at all."""

    # Jira
    embedded_comments: int | None = None
    """How many comments, the newest, are embedded in a search result. None is all; Cloud's default is 20."""
    embedded_changes: int | None = None
    """The same for history entries on Cloud, where the default is 40."""
    result_window: int | None = 10_000
    """Data Center serves no row past this offset."""
    window_is_silent: bool = False
    """Pages past the window are empty, instead of failing with status 500."""
    changelog_time_format: str = "seconds"
    """How Cloud's bulk changelog writes times: `seconds`, `milliseconds` or `iso`."""
    archived_projects: tuple[str, ...] = ()
    """Projects that Cloud's search omits without `includeArchivedProjects`."""
    warnings: tuple[str, ...] = ()
    """Sent with each of Cloud's search results."""
    accepts_archived_parameter: bool = True
    """If false, Cloud's search rejects `includeArchivedProjects` as an unknown property."""
    service_projects: tuple[str, ...] = ()
    """Service Management projects. Their private comments are internal, and have no `visibility`."""
    embeds_project_type: bool = True
    """If false, an issue's `project` lacks `projectTypeKey`, as on older servers."""
    translations: dict[str, str] = field(default_factory=dict)
    """Translated names of field values. Changelogs ignore them, and so does Cloud if English is forced."""
    token_scopes: tuple[str, ...] | None = None
    """If set, Cloud's token is scoped, and is accepted only at the gateway."""

    # Bugzilla
    rest_paths: tuple[str, ...] = ("/rest", "/rest.cgi")
    """Without the rewrite rule there is only /rest.cgi."""
    robots: str | None = "User-agent: *\nAllow: /index.cgi\nDisallow: /\n"
    """None is a 404."""
    email_filter: bool = False
    """Anonymous REST clients get logins without a domain, except in upstream's history."""
    requires_criteria: bool = False
    """A search without terms is rejected."""
    anonymous_per_minute: int | None = None
    """Mozilla blocks an anonymous client for an hour after this many reads of a kind (default 75)."""
    search_timeout_above_rows: int | None = None
    """Mozilla answers a search or count of more rows than this with status 400 and code 1001."""
    blocked_agent: str | None = None
    """Mozilla rejects user agents that contain this."""
