"""The first stage of a run: importing files and harvesting trackers into its warehouse."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bugmill.common.filesystem import Paths, to_path_list
from bugmill.crawler.addresses import is_tracker_address, parse_address
from bugmill.deployment.links import get_url_scheme
from bugmill.deployment.read_errors import describe_empty_input
from bugmill.deployment.run_directory import RunDirectory
from bugmill.errors import FormatError, UsageError
from bugmill.formats.files import ImportSettings
from bugmill.warehouse.ingestion.harvesting import (
    HarvestResult,
    harvest_tracker,
    make_filter_scope,
    make_http_config,
)
from bugmill.warehouse.ingestion.importing import ImportResult, import_files

_URL_SECRETS = re.compile(r"^[^?]*:[^?]*@|^[^/]*@|\?.*", re.DOTALL)
"""Credentials before the host, and the query. A malformed URL is treated as a path, and may have either."""


@dataclass(frozen=True)
class Inputs:
    """The trackers to harvest, and the files and directories to import."""

    tracker_urls: Sequence[str]
    paths: Sequence[str | os.PathLike[str]]

    @classmethod
    def parse(cls, inputs: Paths) -> Self:
        """Separate tracker URLs from paths. Raises `UsageError` for a missing path or empty `inputs`."""
        items = to_path_list(inputs)
        if not items:
            raise UsageError("`inputs` is empty; give a tracker's URL, or a file or directory of reports.")
        tracker_urls = [item for item in items if isinstance(item, str) and is_tracker_address(item)]
        paths = [item for item in items if item not in tracker_urls]
        for path in paths:
            if not Path(path).exists():
                redacted = _URL_SECRETS.sub("...", str(path))
                raise UsageError(
                    f"There is no file or directory {redacted}; check the path, or give a complete URL."
                )
        return cls(tracker_urls, paths)


@dataclass(frozen=True)
class HarvestOptions:
    """The options of `bugmill.harvest` that a run accepts."""

    since: str | None = None
    ignore_robots: bool = False
    ca_file: str | Path | None = None


@dataclass(frozen=True)
class CollectionResult:
    """What was harvested and imported. `url_schemes` has the scheme of each harvested source."""

    harvested: tuple[HarvestResult, ...]
    imported: ImportResult | None
    url_schemes: dict[str, str]

    def list_warnings(self) -> list[str]:
        """Return a warning for each input that was not collected completely."""
        warnings = [
            f"The harvest of {harvest.source} is incomplete; run it again."
            for harvest in self.harvested
            if not harvest.complete
        ]
        if self.imported and self.imported.failed:
            warnings.append(
                f"Files or rows skipped because they could not be read: {self.imported.failed:,}."
            )
        return warnings


def collect_reports(
    run: RunDirectory,
    inputs: Inputs,
    projects: Sequence[str],
    harvest_options: HarvestOptions,
    create_import_settings: Callable[[], ImportSettings],
) -> CollectionResult:
    """Store the reports of `inputs` in the warehouse of the locked `run`. `projects` limits the harvests.

    `create_import_settings` is called only if there are files to import.
    """
    imported = None
    # Files are imported first, so that an invalid import option is rejected before a long harvest.
    if inputs.paths:
        imported = import_files(inputs.paths, run.warehouse_path, create_import_settings(), ignore=[run.path])
        if not (imported.copies or inputs.tracker_urls):
            raise FormatError(describe_empty_input(imported.problems))
    harvested, url_schemes = [], {}
    for url in inputs.tracker_urls:
        scope = make_filter_scope(harvest_options.since)
        http_config = make_http_config(
            ca_file=harvest_options.ca_file, ignore_robots=harvest_options.ignore_robots
        )
        harvest = harvest_tracker(url, run.warehouse_path, list(projects), scope, http_config)
        harvested.append(harvest)
        url_schemes[harvest.source] = get_url_scheme(parse_address(url).base_urls[0])
    return CollectionResult(tuple(harvested), imported, url_schemes)
