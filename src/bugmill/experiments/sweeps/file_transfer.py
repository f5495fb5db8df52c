"""Transferring a trial's input and output files to and from a machine that shares no file system."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from bugmill.common.filesystem import open_private_file
from bugmill.common.permissions import PRIVATE_DIRECTORY_MODE
from bugmill.embeddings.weight_files import list_weight_files
from bugmill.evaluation.results import TRIAL_FILE
from bugmill.experiments.sweeps.trials import (
    MODELS_DIRECTORY,
    RESULTS_DIRECTORY,
    Trial,
    replace_directory,
    run_trial,
)
from bugmill.models import serialization
from bugmill.snapshot import MANIFEST_FILE, Snapshot, get_table_path

CHUNK_BYTES = 32 * 2**20
"""Files are sent in chunks, so that word vectors of several gigabytes fit a small object store."""
_INPUTS_DIRECTORY = "inputs"

ChunkReader = Callable[[], Iterable[bytes]]
"""Returns the content of one file."""


@dataclass(frozen=True)
class RemoteTrial:
    trial: Trial
    remote_paths: Mapping[str, str]
    """For each path in `trial`, that of its copy, relative to the worker's directory."""
    device: str | None
    keep_model: bool


def list_input_files(trial: Trial, snapshot: Snapshot) -> tuple[dict[str, str], dict[str, ChunkReader]]:
    """Return the `remote_paths` of `trial`, and a reader for each input file, by its remote path.

    Remote paths include a hash, so one path never refers to two different files.
    """
    snapshot = replace(snapshot, fold=trial.fold)
    snapshot_directory = f"{_INPUTS_DIRECTORY}/{snapshot.hash}"
    remote_paths = {trial.snapshot_location: snapshot_directory}
    readers: dict[str, ChunkReader] = {
        f"{snapshot_directory}/{MANIFEST_FILE}": lambda: [json.dumps(snapshot.manifest).encode()]
    }
    for table_name in snapshot.tables:
        remote_path = f"{snapshot_directory}/{get_table_path(table_name, trial.fold)}"
        readers[remote_path] = partial(_read_table_chunks, snapshot, table_name)
    for path in map(Path, trial.weight_paths):
        files = list_weight_files(path)
        metadata = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        weights_directory = f"{_INPUTS_DIRECTORY}/{hashlib.sha256(json.dumps(metadata).encode()).hexdigest()}"
        remote_paths[str(path)] = f"{weights_directory}/{path.name}"
        for file in files:
            remote_path = f"{weights_directory}/{file.relative_to(path.parent).as_posix()}"
            readers[remote_path] = partial(_read_chunks, file)
    return remote_paths, readers


def _read_table_chunks(snapshot: Snapshot, table_name: str) -> Iterator[bytes]:
    return _read_chunks(snapshot.get_table_file(table_name))


def _read_chunks(file: Path | pa.Buffer) -> Iterator[bytes]:
    with pa.input_stream(file, compression=None) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def run_remote_trial(
    remote_trial: RemoteTrial, readers: Mapping[str, ChunkReader], worker_directory: Path
) -> dict[str, bytes] | str:
    """On a worker, fetch the missing input files and run the trial.

    Return the content of each output file, for `save_output_files`, or an error message.
    """
    worker_directory.mkdir(mode=PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
    for remote_path, read_chunks in readers.items():
        _fetch_file(worker_directory / remote_path, read_chunks)
    worker_paths = {
        driver_path: str(worker_directory / remote_path)
        for driver_path, remote_path in remote_trial.remote_paths.items()
    }
    trial = _substitute_paths(remote_trial.trial, worker_paths)
    if error := run_trial(trial, worker_directory, remote_trial.device, remote_trial.keep_model):
        for driver_path, worker_path in worker_paths.items():
            error = error.replace(worker_path, driver_path)
        return error
    output_files = {}
    for subdirectory in (RESULTS_DIRECTORY, MODELS_DIRECTORY):
        output_directory = worker_directory / subdirectory / trial.id
        for file in output_directory.glob("*"):
            content = file.read_bytes()
            if file.name in (TRIAL_FILE, serialization.MODEL_FILE):
                content = _restore_driver_paths(content, worker_paths)
            output_files[f"{subdirectory}/{file.name}"] = content
        shutil.rmtree(output_directory, ignore_errors=True)
    return output_files


def _fetch_file(file: Path, read_chunks: ChunkReader) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_name(f".{file.name}.lock")):
        if not file.exists():
            with open_private_file(file) as stream:
                stream.writelines(read_chunks())


def _substitute_paths(trial: Trial, worker_paths: Mapping[str, str]) -> Trial:
    """Return `trial` with each path that is a key of `worker_paths` replaced by its value."""
    embedding, encoder = trial.options.embedding, trial.options.encoder
    options = replace(
        trial.options,
        embedding=replace(embedding, source=worker_paths.get(embedding.source, embedding.source)),
        encoder=encoder and worker_paths.get(encoder, encoder),
    )
    return replace(trial, snapshot_location=worker_paths[trial.snapshot_location], options=options)


def _restore_driver_paths(json_content: bytes, worker_paths: Mapping[str, str]) -> bytes:
    """Invert `_substitute_paths` in `json_content`. A saved model loads its encoder from the stored path."""
    for driver_path, worker_path in worker_paths.items():
        # Without the opening quote, since the path may follow a prefix such as `glove:`.
        old, new = (json.dumps(path)[1:].encode() for path in (worker_path, driver_path))
        json_content = json_content.replace(old, new)
    return json_content


def save_output_files(trial: Trial, output_files: Mapping[str, bytes], sweep_directory: Path) -> None:
    """Atomically write the `output_files` of `run_remote_trial` where `run_trial` would have."""
    work_directory = trial.get_work_directory(sweep_directory)
    shutil.rmtree(work_directory, ignore_errors=True)
    for relative_path, content in output_files.items():
        file = work_directory / relative_path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    for subdirectory in (MODELS_DIRECTORY, RESULTS_DIRECTORY):  # The result marks the trial as finished.
        if (work_directory / subdirectory).is_dir():
            replace_directory(work_directory / subdirectory, sweep_directory / subdirectory / trial.id)
    shutil.rmtree(work_directory)
