"""Progress events for long operations. The library emits them; a listener decides what to display."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(eq=False)
class ProgressStep:
    """One long operation. `total` is None while unknown."""

    title: str
    total: float | None = None
    done: float = 0
    detail: str = ""
    finished: bool = False
    failed: bool = False

    def advance(self, amount: float = 1) -> None:
        self.done += amount
        _listener.get()(self)


Listener = Callable[[ProgressStep], None]
_listener: ContextVar[Listener] = ContextVar("listener", default=lambda step: None)


@contextmanager
def listen_to_progress(listener: Listener) -> Iterator[None]:
    """Call `listener` whenever a step starts, advances or finishes inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def track_step(title: str, total: float | None = None) -> Iterator[ProgressStep]:
    """Yield a step that starts with the block and finishes with it. `total` is in the units of `advance`."""
    step = ProgressStep(title, total)
    step.advance(0)
    try:
        yield step
    except BaseException:
        step.failed = True
        raise
    finally:
        step.finished = True
        step.advance(0)
