"""Showing progress on standard error: bars on a terminal, occasional lines in a log."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

from bugmill.common.escaping import replace_control_characters
from bugmill.common.progress import ProgressStep, listen_to_progress

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_LINE_INTERVAL_SECONDS = 10


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress and remaining time of every bugmill function called inside the block."""
    with (
        closing(_BarDisplay() if sys.stderr.isatty() else _LineDisplay()) as display,
        listen_to_progress(display),
    ):
        yield


class _LineDisplay:
    """Prints a line at intervals, for logs. Prints nothing for a step that takes under a second."""

    def __init__(self) -> None:
        self._times: dict[ProgressStep, tuple[float, float]] = {}

    def __call__(self, step: ProgressStep) -> None:
        now = monotonic()
        started_at, printed_at = self._times.setdefault(step, (now, now))
        if step.finished:
            del self._times[step]
            if now - started_at >= 1 and not step.failed:
                print(
                    replace_control_characters(f"{step.title}: done in {now - started_at:.0f} s"),
                    file=sys.stderr,
                )
        elif now - printed_at >= _LINE_INTERVAL_SECONDS and step.done:
            self._times[step] = (started_at, now)
            status = f"{step.done:,.0f} so far"
            if step.total:
                remaining = timedelta(
                    seconds=round((now - started_at) * max(step.total - step.done, 0) / step.done)
                )
                status = f"{min(step.done / step.total, 1):.0%}, about {remaining} left"
            print(
                replace_control_characters(f"{step.title}: {status} {step.detail}".rstrip()), file=sys.stderr
            )

    def close(self) -> None:
        self._times.clear()


class _BarDisplay:
    """Draws progress bars, for terminals. They are removed when no step runs, so that results can print."""

    def __init__(self) -> None:
        self._progress: Progress | None = None
        self._tasks: dict[ProgressStep, TaskID] = {}

    def __call__(self, step: ProgressStep) -> None:
        progress = self._progress = self._progress or _start_bars()
        if step not in self._tasks:
            self._tasks[step] = progress.add_task(
                replace_control_characters(step.title), total=step.total, detail=""
            )
        progress.update(
            self._tasks[step],
            completed=step.done,
            total=step.total,
            detail=replace_control_characters(step.detail),
        )
        if step.finished:
            progress.remove_task(self._tasks.pop(step))
            if not self._tasks:
                self.close()

    def close(self) -> None:
        if self._progress:
            self._progress.stop()
        self._progress = None


def _start_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[detail]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars
