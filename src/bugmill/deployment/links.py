"""Templates for the URL of a report on its tracker, with the placeholder `{key}`."""

import re
from collections.abc import Iterable, Mapping

from bugmill.crawler.registry import get_report_path_template
from bugmill.errors import UsageError

_HOST_AND_PATH = re.compile(r"([\w-]+(\.[\w-]+)+|localhost|\[[0-9a-f:]+\])(:\d+)?(/[\w.~%-]+)*", re.ASCII)
_URL_TEMPLATE = re.compile(r"https?://[^\s/@{}\\]+/\S*\{key\}\S*")


def validate_url_template(template: str) -> None:
    """Raise `UsageError` unless `template` is an HTTP or HTTPS URL with `{key}` and without credentials."""
    # The message omits the value, which may hold a password.
    if not (_URL_TEMPLATE.fullmatch(template) and template.isprintable()):
        raise UsageError(
            "--link must be an HTTP or HTTPS URL with {key} in it and no password, such as "
            "'https://jira.example.org/browse/{key}'."
        )


def infer_url_templates(
    source_formats: Iterable[tuple[str, str]], url_schemes: Mapping[str, str]
) -> dict[str, str]:
    """Return a URL template for each source that is a known kind of tracker and is named after its host.

    `source_formats` holds pairs of a source and a payload format. `url_schemes` has the scheme of each
    harvested source; any other source is assumed to use HTTPS.
    """
    templates = {}
    for source, payload_format in source_formats:
        report_path = get_report_path_template(payload_format)
        is_host = source in url_schemes or _HOST_AND_PATH.fullmatch(source)
        if is_host and report_path:
            templates[source] = f"{url_schemes.get(source, 'https')}://{source}{report_path}"
    return templates


def get_url_scheme(url: str) -> str:
    return url.partition(":")[0]
