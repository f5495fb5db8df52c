"""The long-lived suggestion service, which reloads its run after each refresh."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from time import monotonic

from bugmill.deployment.run_directory import RunDirectory
from bugmill.serving.loaded_deployment import LoadedDeployment
from bugmill.serving.reloading import ReloadingValue
from bugmill.serving.suggester import Suggester
from bugmill.serving.visibility import PublicIndexLoader, WarehouseUnavailableError
from bugmill.warehouse import Warehouse

_RELOAD_FAILED_WARNING = (
    "The run has changed but could not be reloaded, so suggestions come from its earlier state."
)


class SuggestionService:
    """Keeps the models and the public index of the run directory `run` up to date. It is thread-safe."""

    def __init__(self, run: str | Path) -> None:
        self.run_directory = RunDirectory(run)
        self._deployment: ReloadingValue[LoadedDeployment] = ReloadingValue(
            [self.run_directory.manifest_file], partial(LoadedDeployment, self.run_directory)
        )
        self._public_index_loader = PublicIndexLoader(Warehouse(self.run_directory.warehouse_path))
        self._create_suggester = lru_cache(maxsize=1)(Suggester)
        with suppress(WarehouseUnavailableError):  # Each request raises it, until the warehouse is readable.
            self.get_suggester()

    def get_deployment(self) -> tuple[LoadedDeployment, tuple[str, ...]]:
        """Return the loaded models, and a warning if the latest refresh could not be loaded."""
        deployment = self._deployment.get()
        error_message = self._deployment.error_message
        return deployment, () if error_message is None else (f"{_RELOAD_FAILED_WARNING} {error_message}",)

    def get_suggester(self, requested_at: float | None = None) -> Suggester:
        """Return a suggester for a state of the run at or after `requested_at`, a `time.monotonic` value.

        The default is now. Raises `WarehouseUnavailableError`.
        """
        requested_at = requested_at or monotonic()
        deployment, warnings = self.get_deployment()
        return self._create_suggester(deployment, self._public_index_loader.get_index(requested_at), warnings)
