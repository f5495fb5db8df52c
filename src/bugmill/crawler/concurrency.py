"""Structured concurrency that raises plain errors instead of exception groups."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any


@asynccontextmanager
async def open_task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """Yield a task group that raises only its first error, which cancelled the other tasks."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def run_concurrently[T](coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Return the results of `coroutines`, in order. The first error cancels the others."""
    async with open_task_group() as group:
        tasks = [group.create_task(coroutine) for coroutine in coroutines]
    return [task.result() for task in tasks]
