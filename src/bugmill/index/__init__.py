"""Point-in-time indexes that can be appended to, saved and memory-mapped.

A report is identified by its *row*: its position in filing order, the same in all three structures.

- `EventLog` holds the reports' keys and filing times, and what happened to them. It alone enforces the rule
  of time: `log.as_of(time)` exposes only earlier events, and its `report_count` is the `end` argument that
  restricts the other two structures to earlier reports.
- `InvertedIndex` holds each report's terms, by report and by term.
- `VectorIndex` holds one dense vector per report.

`save_index` commits any of them to one directory atomically, and `open_index` memory-maps them. Appending,
updating and removing give the same results as a rebuild. Threads may query concurrently, but a change needs
exclusive access, and invalidates the views and arrays that earlier queries returned.
"""

from bugmill.index.documents import DocumentBatch, encode_documents
from bugmill.index.event_log import EventLog, LogView
from bugmill.index.events import EventBatch, EventView
from bugmill.index.inverted import InvertedIndex
from bugmill.index.postings import PostingLists
from bugmill.index.storage import IndexState, open_index, save_index
from bugmill.index.vectors import VectorIndex

__all__ = [
    "DocumentBatch",
    "EventBatch",
    "EventLog",
    "EventView",
    "IndexState",
    "InvertedIndex",
    "LogView",
    "PostingLists",
    "VectorIndex",
    "encode_documents",
    "open_index",
    "save_index",
]
