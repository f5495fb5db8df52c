"""What goes into reading a file, and what comes out."""

from dataclasses import dataclass, field
from functools import cached_property

from bugmill import formats
from bugmill.errors import FormatError
from bugmill.formats.limits import check_record_size
from bugmill.formats.options import Options
from bugmill.formats.sources import UNNAMED
from bugmill.records import Copy


@dataclass(frozen=True)
class Skipped:
    """Something that holds no report, so that nothing is lost by passing over it."""

    kind: str


@dataclass(frozen=True)
class Problem:
    """A file, or a place in one, that cannot be read."""

    where: str
    message: str


@dataclass(frozen=True)
class TableColumns:
    """The columns that were read and ignored in one table, or in several that have the same fields."""

    files: list[str]
    read: dict[str, list[str]]
    """The columns of each field. Jira's issue link columns are under `links`."""
    ignored: list[str]


class MappingNotApplicableError(FormatError):
    """A column mapping was given for a file that is not a table. This rejects the file, not one report."""


Item = Copy | Skipped | Problem | TableColumns

BLANK_ROW = Skipped("blank rows")
EMPTY_PAGE = Skipped("empty pages")
STUB = Skipped("stubs for missing reports")


@dataclass(frozen=True)
class Settings:
    """What the user has said about the files."""

    source: str | None = None
    mapping: dict[str, str] = field(default_factory=dict)
    encoding: str | None = None
    options: Options = field(default_factory=Options)
    rejects_sparse_tables: bool = False
    """Whether to reject a table whose reports would have almost no fields. A query needs only text."""
    has_mapped_table: bool = False
    """Whether `mapping` applies to a table among the inputs. If not, it rejects other formats."""

    @cached_property
    def _encoded(self) -> str:
        return self.options.encode()

    def read(self, format: str, body: bytes, where: str, tracker: str = UNNAMED) -> Copy | Problem:
        """Read one report. `tracker` is the source that its file names."""
        if self.mapping and not self.has_mapped_table:
            raise MappingNotApplicableError(
                f"--map applies only to tables, not to the format {format!r}; read the file without --map"
            )
        try:
            check_record_size(body)
            return formats.read(format, self.source or tracker, body, self._encoded)
        except FormatError as error:
            return Problem(where, str(error))
