"""The rankers' default weights, which `benchmarks/retrieval_defaults.py` writes to `weights.json`."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from bugmill.common.arrays import Array
from bugmill.snapshot import Snapshot

DEFAULTS_PATH = Path(__file__).with_name("weights.json")


def load_defaults(task: str, *, has_encoder: bool) -> dict[str, Any]:
    """Return the default `weights` by feature name and, for retrieval, the `calibrations`."""
    return dict(json.loads(DEFAULTS_PATH.read_bytes())[task]["encoder" if has_encoder else "none"])


def get_overlap_notes(task: str, snapshot: Snapshot) -> tuple[str, ...]:
    """Return a note if the default weights may have been fitted on test rows of `snapshot`."""
    for source in json.loads(DEFAULTS_PATH.read_bytes())[task]["fitted_on"]:
        shared_projects = sorted({*source["projects"]} & {*snapshot.manifest.get("projects", ())})
        fitted_until = datetime.fromisoformat(source["test_from"])
        if shared_projects and (not snapshot.test_from or snapshot.test_from < fitted_until):
            return (
                f"The ranker's default weights were fitted on {', '.join(shared_projects)} up to "
                f"{fitted_until:%Y-%m-%d}. If these are the same projects, they saw some of the test rows.",
            )
    return ()


def encode_weights(weights: Array, feature_names: Sequence[str]) -> dict[str, float]:
    return dict(zip(feature_names, weights.tolist(), strict=True))


def decode_weights(weights_by_name: Mapping[str, float], feature_names: Sequence[str]) -> Array:
    return np.array([weights_by_name[name] for name in feature_names])
