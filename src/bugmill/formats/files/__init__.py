"""Reading exported files: each is identified by its content and split into one payload for each report."""

from bugmill.formats.files.archives import list_files, read_file
from bugmill.formats.files.items import ImportSettings, Item, ReadProblem, Skipped, TableColumns

__all__ = ["ImportSettings", "Item", "ReadProblem", "Skipped", "TableColumns", "list_files", "read_file"]
