"""`bugmill.Advisor`, the public interface of the suggestion service."""

from collections.abc import Iterable
from pathlib import Path

from bugmill.models.rows import ReportInput
from bugmill.serving.options import DEFAULT_TOP, SuggestionOptions
from bugmill.serving.service import SuggestionService
from bugmill.serving.suggestions import Suggestion


class Advisor:
    """Keeps a run's deployed models in memory, for many suggestions. Threads may share it.

    It reloads the run after a refresh, and answers from the previous models until the new ones are loaded.

    Args:
        run: The run directory.

    Raises:
        UsageError: `run` is not a run directory.
        FormatError: A file of the run is missing or damaged.
        NotEnoughDataError: The run has no deployed model.
    """

    def __init__(self, run: str | Path) -> None:
        self._service = SuggestionService(run)

    def suggest(
        self,
        report: ReportInput | str,
        *,
        top: int = DEFAULT_TOP,
        others: bool = False,
        precision: float | None = None,
        unavailable: Iterable[str] | str = (),
    ) -> Suggestion:
        """Suggest the fixers, components and duplicates of one report.

        Args:
            report: The key of one of the run's reports, or a dictionary with a `summary` or a `description`
                and any of `key`, `reporter`, `components`, `project`, `type`, `priority`, `severity`,
                `versions` and `created_at`.
            top: As for `bugmill.suggest`.
            others: As for `bugmill.suggest`.
            precision: As for `bugmill.suggest`.
            unavailable: As for `bugmill.suggest`.

        Returns:
            The suggestion.

        Raises:
            UsageError: An option is invalid, the key is unknown or ambiguous, or the report has no text.
            BugmillError: The run's warehouse is missing, unreadable, or locked for over two seconds.
        """
        options = SuggestionOptions.create(top, others, precision, unavailable)
        return self._service.get_suggester().suggest(report, options)
