"""Saving and loading a model directory: `model.json`, `tables.json`, `weights.npz` and `seen.npy`."""

import json
import platform
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bugmill.common.format_versions import require_readable_version
from bugmill.errors import FormatError
from bugmill.models.base import FitResult, Model, ModelState, TrainingOptions
from bugmill.models.decoding import require_keys, translate_decoding_errors
from bugmill.models.fingerprints import TrainingFingerprints
from bugmill.models.migrations import migrate_info, migrate_state
from bugmill.models.registry import MODELS, load_model_class
from bugmill.snapshot import Snapshot, compute_file_hash
from bugmill.version import __version__

if TYPE_CHECKING:
    from bugmill.models.pairs.base import PairModel
    from bugmill.models.retrieval.base import RetrievalModel
    from bugmill.models.triage.base import TriageModel

FORMAT_VERSION = 3
MODEL_FILE = "model.json"
_TABLES_FILE = "tables.json"
_WEIGHTS_FILE = "weights.npz"
_FINGERPRINTS_FILE = "seen.npy"
_DATA_FILES = (_TABLES_FILE, _WEIGHTS_FILE, _FINGERPRINTS_FILE)
_RECORDED_LIBRARIES = ("numpy", "pyarrow", "torch", "gensim", "sklearn", "onnxruntime")
_REQUIRED_KEYS = (
    "task",
    "model",
    "variant",
    "uses_history",
    "snapshot",
    "fold",
    "seed",
    "settings",
    "trained_until",
    "history",
    "validation_metric",
    "chosen_epoch",
    "device",
    "notes",
    "caveats",
    "seconds",
    "versions",
    "files",
)
_RETRAIN_HINT = "train the model again"


def save_model(
    directory: Path,
    model: Model,
    fit_result: FitResult,
    snapshot: Snapshot,
    *,
    name: str,
    options: TrainingOptions,
    seconds: float,
) -> None:
    """Write `model`, registered as `name` and fitted on `snapshot` in `seconds`, into `directory`."""
    state = model.export_state()
    fingerprints = TrainingFingerprints.from_snapshot(snapshot)
    (directory / _TABLES_FILE).write_text(json.dumps(state.tables))
    np.savez(directory / _WEIGHTS_FILE, **cast(dict[str, Any], state.arrays))
    np.save(directory / _FINGERPRINTS_FILE, fingerprints.seen_row_hashes)
    info = {
        "format_version": FORMAT_VERSION,
        "task": snapshot.task,
        "model": name,
        "uses_history": model.uses_history,
        "snapshot": snapshot.hash,
        "fold": snapshot.fold,
        "seed": options.seed,
        "variant": format_variant_name(name, options),
        "settings": state.settings,
        "trained_until": fingerprints.last_event_at.isoformat() if fingerprints.last_event_at else None,
        "history": [epoch.to_json() for epoch in fit_result.history],
        "validation_metric": fit_result.validation_metric,
        "chosen_epoch": fit_result.chosen_epoch,
        "device": fit_result.device,
        "notes": fit_result.notes,
        "caveats": model.list_caveats(options),
        "seconds": seconds,
        "versions": _collect_versions(),
        "files": {file: compute_file_hash(directory / file) for file in _DATA_FILES},
    }
    (directory / MODEL_FILE).write_text(json.dumps(info, indent=2, allow_nan=False) + "\n")


def _collect_versions() -> dict[str, str]:
    """Return the versions of bugmill, Python and the numerical libraries that are imported."""
    versions = {"bugmill": __version__, "python": platform.python_version()}
    for library in _RECORDED_LIBRARIES:
        if module := sys.modules.get(library):
            versions[library] = str(module.__version__)
    return versions


def format_variant_name(name: str, options: TrainingOptions) -> str:
    """Return the model's `name` and its non-default normalized `options`, as in `cnn (paper, epochs=3)`."""
    parts = [options.preset] if options.preset else []
    if options.embedding != TrainingOptions().embedding:
        parts.append(options.embedding.label)
    if options.encoder:
        parts.append(f"encoder={PurePath(options.encoder).name}")
    parts += [f"{key}={value}" for key, value in sorted(options.settings.items())]
    return f"{name} ({', '.join(parts)})" if parts else name


def read_model_info(path: Path) -> dict[str, Any]:
    """Return the migrated `model.json` in the directory `path`, after verifying its keys and file hashes."""
    if not (path / MODEL_FILE).is_file():
        raise FormatError(f"{path} is not a model; make one with `bugmill train`.")
    with translate_decoding_errors(path / MODEL_FILE, _RETRAIN_HINT):
        info: dict[str, Any] = json.loads((path / MODEL_FILE).read_bytes())
        require_readable_version(path, "model", info["format_version"], FORMAT_VERSION)
        info = migrate_info(info)
        require_keys(info, _REQUIRED_KEYS)
        require_keys(info["versions"], ["bugmill"])
        hashes = {path / file: info["files"][file] for file in _DATA_FILES}
        if info["model"] not in MODELS.get(info["task"], ()):
            raise FormatError(f"This bugmill has no {info['task']} model {info['model']!r}; upgrade bugmill.")
    for file, expected_hash in hashes.items():
        if not file.is_file() or compute_file_hash(file) != expected_hash:
            raise FormatError(f"{file} is missing or was changed after training; {_RETRAIN_HINT}.")
    return info


def read_training_fingerprints(path: Path, info: Mapping[str, Any]) -> TrainingFingerprints:
    """Return the fingerprints of the model at `path`, whose `model.json` is `info`."""
    with translate_decoding_errors(path / MODEL_FILE, _RETRAIN_HINT):
        last_event_at = info["trained_until"] and datetime.fromisoformat(info["trained_until"])
    return TrainingFingerprints(np.load(path / _FINGERPRINTS_FILE, allow_pickle=False), last_event_at)


def load_model(path: str | Path, *, device: str | None = None) -> "TriageModel | PairModel | RetrievalModel":
    """Load a model that `train` saved.

    Args:
        path: The model directory.
        device: `cpu`, `cuda` or `cuda:N`. By default a network uses CUDA if it is available.

    Returns:
        A triage model, which has `rank`; a pairs model, which has `compare`; or a retrieval model, which has
        `search` once `with_history(snapshot)` has given it reports. Its `info` is the content of
        `model.json`.

    Raises:
        FormatError: `path` is not a model, is damaged, or has a newer format or an unknown setting.
        UsageError: `device` does not exist.
    """
    path = Path(path)
    info = read_model_info(path)
    with np.load(path / _WEIGHTS_FILE, allow_pickle=False) as weights:
        state = ModelState(info["settings"], json.loads((path / _TABLES_FILE).read_bytes()), dict(weights))
    model_type = load_model_class(info["task"], info["model"])
    with translate_decoding_errors(path / MODEL_FILE, _RETRAIN_HINT):
        state = migrate_state(state, info["task"], info["model"], info["versions"]["bugmill"])
        model = model_type.restore(state, device)
    _reject_unknown_keys(path, state, model.export_state())
    model.info = info
    return cast("TriageModel | PairModel | RetrievalModel", model)


def _reject_unknown_keys(path: Path, stored: ModelState, restored: ModelState) -> None:
    """Raise `FormatError` if `stored` has a setting or an array that the `restored` model did not read."""
    unknown_keys = {
        "setting": _list_key_paths(stored.settings) - _list_key_paths(restored.settings),
        "array": stored.arrays.keys() - restored.arrays.keys(),
    }
    for kind, keys in unknown_keys.items():
        if keys:
            raise FormatError(
                f"The model {path} has the unknown {kind} {min(keys)!r}; upgrade bugmill, or {_RETRAIN_HINT}."
            )


def _list_key_paths(settings: Mapping[str, Any], prefix: str = "") -> set[str]:
    """Return the keys of `settings` and of the dictionaries nested in it, such as `schedule.epochs`."""
    paths = {prefix + name for name in settings}
    for name, value in settings.items():
        if isinstance(value, Mapping):
            paths |= _list_key_paths(value, f"{prefix}{name}.")
    return paths
