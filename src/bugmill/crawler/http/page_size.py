"""The number of rows to request at once."""

import math
from collections.abc import Awaitable, Callable

from bugmill.crawler.http.errors import TransientError

TARGET_PAGE_BYTES = 6 * 2**20
"""Many pages are in memory at once, each in several representations."""

_SUCCESSES_PER_INCREASE = 8
_GROWTH_FACTOR = 1.25


class AdaptivePageSize:
    """A size that halves when a page is too large for the server, and grows back after successes."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._success_count = 0
        self.value = max_size

    def record_failure(self, failed_size: int) -> None:
        self.value = min(self.value, max(1, failed_size // 2))
        self._success_count = 0

    def record_success(self) -> None:
        self._success_count += 1
        if self._success_count % _SUCCESSES_PER_INCREASE == 0:
            self.value = min(self._max_size, math.ceil(self.value * _GROWTH_FACTOR))

    def record_page_bytes(self, row_count: int, size_bytes: int) -> None:
        """Shrink toward `TARGET_PAGE_BYTES`, by at most half, since one outlier row can be the cause."""
        if size_bytes > TARGET_PAGE_BYTES:
            target_size = row_count * TARGET_PAGE_BYTES // size_bytes
            self.value = min(self.value, max(1, self.value // 2, target_size))

    async def fetch_largest_page[T](self, fetch_page: Callable[[int], Awaitable[T]]) -> T:
        """Return `fetch_page(size)`, halving `size` for as long as the page is too large."""
        while True:
            size = self.value
            try:
                page = await fetch_page(size)
            except TransientError as error:
                if size == 1 or not error.is_too_large:
                    raise
                self.record_failure(size)
            else:
                self.record_success()
                return page
