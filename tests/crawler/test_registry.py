import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from bugmill import crawler
from bugmill.crawler import registry
from bugmill.crawler.addresses import Address, parse_address
from bugmill.crawler.bugzilla.rest import RestCollector
from bugmill.crawler.tracker_type import KnownSite, Probe, TrackerType
from tests.crawler.helpers import make_reports
from tests.tracker import DIALECTS, Response


class ExampleCollector(RestCollector):
    dialect = "example"


async def probe_example(client, credentials):
    await client.request_json(dict, "/example/about")
    return ExampleCollector(client, "/rest")


EXAMPLE_TRACKER_TYPE = TrackerType(
    name="example",
    display_name="Example",
    report_path_template="/tickets/{key}",
    probes=(Probe(function=f"{__name__}:probe_example", dialects=("example",), path="/example/about"),),
    known_sites={"example": KnownSite("https://tickets.example.org", "example", requests_per_second=1)},
    page_pattern=re.compile(r"/tickets/\d+"),
)


@pytest.fixture
def register_example_tracker(monkeypatch):
    names = (*registry.TRACKER_TYPES, f"{__name__}:EXAMPLE_TRACKER_TYPE")
    monkeypatch.setattr(registry, "TRACKER_TYPES", names)
    registry.load_tracker_types.cache_clear()
    yield
    registry.load_tracker_types.cache_clear()


def test_new_tracker_needs_only_a_registry_line(register_example_tracker, serve, harvest):
    tracker = serve(make_reports(2), "bugzilla")
    tracker.hook = lambda request: request.path == "/example/about" and Response.from_json({})
    result = harvest(tracker, "/tickets/1")
    assert (result.dialect, result.reports) == ("example", 2)
    assert parse_address("example") == Address(("https://tickets.example.org",), "example")
    assert registry.get_report_path_template("example") == "/tickets/{key}"


def test_generic_modules_import_no_tracker_package():
    directory = Path(crawler.__file__).parent
    packages = [name.partition(":")[0] for name in registry.TRACKER_TYPES]
    tracker_directories = [directory / package.rpartition(".")[2] for package in packages]
    generic_paths = [path for path in directory.rglob("*.py") if path.parent not in tracker_directories]
    importers = [path.name for path in generic_paths if any(name in path.read_text() for name in packages)]
    assert importers == ["registry.py"]


def test_every_declared_function_resolves():
    names = [probe.function for probe in registry.list_probes()]
    names += [name for tracker in registry.load_tracker_types() for name in tracker.detection_checks.values()]
    assert [name for name in names if not callable(resolve_name(name))] == []


def test_every_dialect_has_a_mock_for_the_contract_tests():
    assert {dialect for probe in registry.list_probes() for dialect in probe.dialects} == DIALECTS.keys()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("jira", "/browse/{key}"),
        ("jira-xml", "/browse/{key}"),
        ("bugzilla-activity", "/show_bug.cgi?id={key}"),
        ("mozilla", "/show_bug.cgi?id={key}"),
        ("table", None),
    ],
)
def test_get_report_path_template_accepts_formats_and_dialects(name, expected):
    assert registry.get_report_path_template(name) == expected
