"""The request rate limit, shared by all connections to a site."""

import asyncio
import time


class RateLimiter:
    """The generic cell rate algorithm (a token bucket), with a pause that applies to every waiter."""

    def __init__(self, requests_per_second: float) -> None:
        self._requests_per_second = requests_per_second
        self._burst_size = 1
        self._next_request_at = 0.0
        self._paused_until = 0.0
        self._lock = asyncio.Lock()

    def lower_rate(self, requests_per_second: float, burst_size: int = 1) -> None:
        """Apply the new limit, unless the current one is stricter."""
        if requests_per_second <= self._requests_per_second:
            self._requests_per_second = requests_per_second
            self._burst_size = burst_size

    def pause_requests(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    async def acquire_permit(self) -> None:
        """Wait until the next request may be sent."""
        async with self._lock:
            allowed_at = self._next_request_at - (self._burst_size - 1) / self._requests_per_second
            while (delay_seconds := max(allowed_at, self._paused_until) - time.monotonic()) > 0:
                await asyncio.sleep(delay_seconds)
            interval_seconds = 1 / self._requests_per_second
            self._next_request_at = max(self._next_request_at, time.monotonic()) + interval_seconds
