"""Converting the events and posting lists in a model of release 0.2.0 or 0.3.0 to a `TriageIndex`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.sparse import csc_array

from bugmill.common.arrays import Array
from bugmill.index import DocumentBatch, EventBatch, EventLog, InvertedIndex
from bugmill.models.base import ModelState
from bugmill.models.triage.fixes import append_fixes
from bugmill.models.triage.ranker.index import (
    ACTIVITY,
    TriageIndex,
    append_components,
    append_resolutions,
    create_log,
)
from bugmill.models.triage.ranker.text_search import create_term_index

_FEATURE_SET_VERSION = 1
_REPORT_ARRAYS = ("filed", "closed", "resolved", "fixers", "component_starts", "component_numbers")
_EVENT_ARRAYS = ("times", "dates", "actors", "subjects", "roles")
_POSTING_ARRAYS = ("hashes", "starts", "rows", "weights")


def convert_to_index(state: ModelState) -> ModelState:
    """Return a fixer ranker's `state` with an embedded index. The learned weights are unchanged."""
    if "index" in state.tables:
        return state
    log = _convert_log(state.tables, state.arrays)
    index = TriageIndex(log, _convert_postings(state.arrays, len(log)), state.tables["dated"])
    index_layout, index_arrays = index.flatten()
    tables = {"source": state.tables["source"], "feature_set": _FEATURE_SET_VERSION, "index": index_layout}
    converted_names = {*_REPORT_ARRAYS, *_EVENT_ARRAYS, *_POSTING_ARRAYS}
    arrays = {name: array for name, array in state.arrays.items() if name not in converted_names}
    return ModelState(state.settings, tables, index_arrays | arrays)


def _convert_log(tables: Mapping[str, Any], arrays: Mapping[str, Array]) -> EventLog:
    people, components = pa.array(tables["people"], pa.string()), pa.array(tables["components"], pa.string())
    log = create_log(tables["keys"], filing_times=arrays["filed"])
    activity = EventBatch(
        times=arrays["times"],
        rows=arrays["subjects"],
        kinds=arrays["roles"],
        actors=people.take(arrays["actors"]),
        values=arrays["dates"],
    )
    log.append_events(ACTIVITY, activity)
    fixers = people.take(pa.array(arrays["fixers"], mask=arrays["fixers"] < 0))
    append_fixes(log, fixers, outcome_times=arrays["closed"])
    append_resolutions(log, first_times=arrays["resolved"], final_times=arrays["closed"])
    component_rows = np.arange(len(log)).repeat(np.diff(arrays["component_starts"]))
    append_components(log, component_rows, components.take(arrays["component_numbers"]))
    return log


def _convert_postings(arrays: Mapping[str, Array], report_count: int) -> InvertedIndex:
    """The stored arrays are a matrix of reports by terms in CSC layout. Token counts were not stored."""
    hashes = arrays["hashes"].view(np.uint64)
    matrix = csc_array(
        (arrays["weights"], arrays["rows"], arrays["starts"]), (report_count, len(hashes))
    ).tocsr()
    index = create_term_index()
    lengths = np.zeros((report_count, index.field_count, 2), np.int32)
    index.append(DocumentBatch(matrix.indptr.astype(np.int64), hashes[matrix.indices], matrix.data, lengths))
    return index
