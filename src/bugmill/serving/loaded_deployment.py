"""Loading the models that a run's manifest names."""

from bugmill.deployment.manifest import REBUILD_ADVICE, DeploymentManifest
from bugmill.deployment.run_directory import RunDirectory
from bugmill.errors import FormatError, NotEnoughDataError
from bugmill.serving.names import NameIndex
from bugmill.serving.tasks import ServedRetrieval, ServedTask, ServedTriage


class LoadedDeployment:
    """The manifest of `run` with its models in memory. Unchanged tasks of `previous` are reused."""

    def __init__(self, run: RunDirectory, previous: "LoadedDeployment | None") -> None:
        self._run = run
        self.manifest = DeploymentManifest.read(run.path)
        self.retrieval: ServedRetrieval | None = self._load_task(
            ServedRetrieval, previous.retrieval if previous else None
        )
        self.triage: ServedTriage | None = self._load_task(
            ServedTriage, previous.triage if previous else None
        )
        # Keys are looked up in this order. The retrieval history has reports of every type.
        self.tasks: list[ServedTask] = [task for task in (self.retrieval, self.triage) if task]
        self.notes = tuple(
            f"{task_class.missing_note} {self.manifest.missing.get(task_class.task_name, '')}".strip()
            for task_class, task in ((ServedTriage, self.triage), (ServedRetrieval, self.retrieval))
            if task is None
        )
        if not (self.tasks or previous):
            raise NotEnoughDataError(" ".join(self.notes))
        self.projects = NameIndex(name for task in self.tasks for name in task.projects)
        self.components = NameIndex(name for task in self.tasks for name in task.components)
        self.logins = {login for task in self.tasks for login in task.logins}

    def _load_task[Task: ServedTask](self, task_class: type[Task], previous: Task | None) -> Task | None:
        """Return the served task, or None if the manifest lacks its model or its history."""
        deployed = self.manifest.models.get(task_class.task_name)
        history = self.manifest.histories.get(task_class.task_name)
        if deployed is None or history is None:
            return None
        if previous and previous.relative_paths == (deployed.model, history):
            return previous
        try:
            return task_class(self._run, deployed.model, history)
        except FormatError as error:
            raise FormatError(f"{error} {REBUILD_ADVICE}") from error
