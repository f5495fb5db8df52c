"""Running trials on the nodes of a Ray cluster."""

import hashlib
import logging
import re
import shutil
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import NodeDiedError, OutOfMemoryError, RayError, RayTaskError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bugmill.common import progress
from bugmill.errors import BugmillError, UsageError
from bugmill.experiments.sweeps import file_transfer
from bugmill.experiments.sweeps.trials import Trial, TrialOutcome, format_error
from bugmill.snapshot import Snapshot
from bugmill.version import __version__

MAX_RETRIES = 3
"""How often a trial is restarted after its process or node dies."""
_MAX_SUBMITTED_TRIALS = 1000
_CONNECT_TIMEOUT_SECONDS = 10
_CLEANUP_TIMEOUT_SECONDS = 60
_POLL_SECONDS = 1
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}")


@contextmanager
def connect_to_cluster(address: str, device: str | None) -> Iterator[None]:
    """Connect to the head at `address`, unless the calling program already has. Never starts a cluster."""
    if address != "auto" and not _HOST_AND_PORT.fullmatch(address):
        # The value is not shown, since a URL may contain credentials.
        raise UsageError(
            "`cluster` must be the HOST:PORT of the head of a Ray cluster, or auto; run bugmill on one of "
            "the cluster's nodes."
        )
    if device not in (None, "auto", "cpu", "cuda"):
        raise UsageError(f"`device` is {device}, but a cluster assigns each cell its GPU; use cpu or cuda.")
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray logs lost nodes to standard output.
        if ray.is_initialized():
            current_address = ray.get_runtime_context().gcs_address
            if address not in ("auto", current_address):
                raise UsageError(
                    f"`cluster` is {address}, but this program is connected to {current_address}; pass that "
                    "address, or auto."
                )
        else:
            stack.callback(ray.shutdown)
            _initialize_ray(address)
        if device == "cuda" and not _has_resource("GPU"):
            raise UsageError(f"The cluster at {address} has no GPU; use `--device cpu`.")
        yield


def _initialize_ray(address: str) -> None:
    try:
        if address != "auto":  # `ray.init` would retry an unreachable address for minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, OverflowError, RuntimeError, RayError) as error:
        raise BugmillError(
            f"Cannot connect to a Ray cluster at {address} ({str(error).strip().rstrip('.')}); check that "
            "its head is running, and that `ray start` has added this machine to it."
        ) from error


def run_trials(
    trials: Sequence[Trial], sweep_directory: Path, *, jobs: int | None, device: str | None, keep_models: bool
) -> Iterator[TrialOutcome]:
    """Yield the outcome of each trial as it ends. Must be called inside `connect_to_cluster`."""
    scheduler = _RayScheduler(sweep_directory, device, keep_models)
    try:
        for trial in trials:
            try:
                scheduler.submit_trial(trial)
            except (BugmillError, OSError, RayError) as error:
                yield TrialOutcome(trial, format_error(error))
            if scheduler.pending_count >= (jobs or _MAX_SUBMITTED_TRIALS):
                yield scheduler.wait_for_outcome()
        while scheduler.pending_count:
            yield scheduler.wait_for_outcome()
    finally:
        scheduler.close()


class _RayScheduler:
    """Submits trials as Ray tasks, and puts each input file into Ray's object store once."""

    def __init__(self, sweep_directory: Path, device: str | None, keep_models: bool) -> None:
        self._sweep_directory = sweep_directory
        self._device = device
        self._keep_models = keep_models
        self._pending_trials: dict[Any, Trial] = {}  # By the object reference of the task's result.
        self._chunk_references: dict[str, list[Any]] = {}  # By the file's remote path.
        self._open_snapshot = cache(Snapshot.open)
        self._uses_gpus = device != "cpu" and _has_resource("GPU")
        # Deterministic, so that a resumed sweep reuses the workers' directories, and finally removes them.
        sweep_location = f"{socket.gethostname()}:{sweep_directory.resolve()}"
        self._sweep_id = hashlib.sha256(sweep_location.encode()).hexdigest()[:16]
        remote = partial(ray.remote, num_cpus=1, max_retries=MAX_RETRIES, scheduling_strategy="SPREAD")
        self._remote_functions = {
            "CPU": remote()(_run_on_worker),
            # Only the exit of its process frees all GPU memory of a trial.
            "GPU": remote(num_gpus=1, max_calls=1)(_run_on_worker),
        }

    @property
    def pending_count(self) -> int:
        return len(self._pending_trials)

    def submit_trial(self, trial: Trial) -> None:
        snapshot = self._open_snapshot(trial.snapshot_location)
        remote_paths, readers = file_transfer.list_input_files(trial, snapshot)
        for path in readers.keys() - self._chunk_references.keys():
            self._chunk_references[path] = [ray.put(chunk) for chunk in readers[path]()]
        resource = self._choose_resource(trial)
        device = self._device if resource == "GPU" else "cpu"
        remote_trial = file_transfer.RemoteTrial(trial, remote_paths, device, self._keep_models)
        chunk_references = {path: self._chunk_references[path] for path in readers}
        reference = self._remote_functions[resource].remote(
            __version__, self._sweep_id, remote_trial, chunk_references
        )
        self._pending_trials[reference] = trial

    def wait_for_outcome(self) -> TrialOutcome:
        """Block until any pending trial ends, and save its output files."""
        while not (ready_references := ray.wait(list(self._pending_trials), timeout=_POLL_SECONDS)[0]):
            self._wait_for_resources()
        trial = self._pending_trials.pop(ready_references[0])
        try:
            output = ray.get(ready_references[0])
        except RayError as error:
            return TrialOutcome(trial, _format_ray_error(error))
        if isinstance(output, str):
            return TrialOutcome(trial, output)
        file_transfer.save_output_files(trial, output, self._sweep_directory)
        return TrialOutcome(trial, None)

    def close(self) -> None:
        """Cancel the pending trials. If there are none, remove the sweep's directory from every node."""
        for reference in self._pending_trials:
            ray.cancel(reference, force=True)
        if self._pending_trials:
            return
        remove_directory = ray.remote(num_cpus=0)(_remove_worker_directory)
        references = []
        for node in ray.nodes():
            if node["Alive"]:
                strategy = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                references.append(
                    remove_directory.options(scheduling_strategy=strategy).remote(self._sweep_id)
                )
        ray.wait(references, num_returns=len(references), timeout=_CLEANUP_TIMEOUT_SECONDS)

    def _choose_resource(self, trial: Trial) -> str:
        return "GPU" if self._uses_gpus and trial.uses_device else "CPU"

    def _wait_for_resources(self) -> None:
        """Show progress while no node can run a pending trial. Ray keeps them queued until a node joins."""
        resources = set(map(self._choose_resource, self._pending_trials.values()))
        if any(map(_has_resource, resources)):
            return
        with progress.track_step(f"Waiting for a node with a {min(resources)} to join the cluster") as step:
            step.detail = "(seconds)"
            while not any(map(_has_resource, resources)):
                time.sleep(_POLL_SECONDS)
                step.advance()


def _has_resource(resource: str) -> bool:
    return bool(ray.cluster_resources().get(resource, 0) >= 1)


def _format_ray_error(error: RayError) -> str:
    if isinstance(error, RayTaskError):
        return f"The worker node could not run the cell ({format_error(error.cause)})."
    if isinstance(error, WorkerCrashedError | NodeDiedError | OutOfMemoryError):
        return (
            f"The worker process or node died {MAX_RETRIES + 1} times ({type(error).__name__}), possibly "
            "because it ran out of memory; try fewer --jobs."
        )
    return f"The cluster could not run the cell ({format_error(error)})."


def _run_on_worker(
    driver_version: str,
    sweep_id: str,
    remote_trial: file_transfer.RemoteTrial,
    chunk_references: Mapping[str, list[Any]],
) -> dict[str, bytes] | str:
    if driver_version != __version__:
        return f"{socket.gethostname()} has bugmill {__version__}; install {driver_version} on every node."
    readers = {path: partial(map, ray.get, references) for path, references in chunk_references.items()}
    return file_transfer.run_remote_trial(remote_trial, readers, _get_worker_directory(sweep_id))


def _remove_worker_directory(sweep_id: str) -> None:
    shutil.rmtree(_get_worker_directory(sweep_id), ignore_errors=True)


def _get_worker_directory(sweep_id: str) -> Path:
    return Path(ray.get_runtime_context().get_temp_dir(), "bugmill", sweep_id)
