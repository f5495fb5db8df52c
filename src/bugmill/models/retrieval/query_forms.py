"""The two forms of a query. Each has its own calibration, because a summary alone scores lower."""

from collections.abc import Mapping
from typing import Any

from bugmill.models.calibration import PlattCalibration
from bugmill.models.rows import ReportAtCreation

FULL_REPORT = "whole"
SUMMARY_ONLY = "bare"
QUERY_FORMS = (FULL_REPORT, SUMMARY_ONLY)
"""The names under which `model.json` and `weights.json` store the calibrations."""

_MIN_DESCRIPTION_CHARACTERS = 100


def classify_query(report: ReportAtCreation) -> str:
    """Return `FULL_REPORT` if it has a description of some length, or both components and a reporter."""
    has_description = len(report.description.strip()) >= _MIN_DESCRIPTION_CHARACTERS
    return FULL_REPORT if has_description or (report.components and report.reporter) else SUMMARY_ONLY


def reduce_to_summary(report: ReportAtCreation) -> ReportAtCreation:
    """Return what someone would have typed into a search box before filing `report`."""
    return ReportAtCreation(report.key, report.summary, created_at=report.created_at)


def encode_calibrations(calibrations: Mapping[str, PlattCalibration]) -> dict[str, Any]:
    return {
        form: {"weights": calibration.weights, "bias": calibration.bias}
        for form, calibration in calibrations.items()
    }


def decode_calibrations(stored: Mapping[str, Any]) -> dict[str, PlattCalibration]:
    return {
        form: PlattCalibration(tuple(stored[form]["weights"]), stored[form]["bias"]) for form in QUERY_FORMS
    }
