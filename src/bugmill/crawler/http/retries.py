"""When to retry a failed request, and after what delay."""

import random
from collections.abc import Awaitable, Callable
from functools import partial

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from bugmill.crawler.http.errors import ConnectionFailedError, RateLimitedError, TransientError
from bugmill.errors import BugmillError

INITIAL_BACKOFF_SECONDS = 0.25

_MAX_BACKOFF_EXPONENT = 7
_MAX_JITTER_FACTOR = 1.25
_MAX_FAILURE_SCORE = 32
_FAILURE_SCORE_PER_DOUBLING = 4


class RetryPolicy:
    """Exponential backoff with jitter, and a circuit breaker that all requests to a site share."""

    def __init__(self) -> None:
        self.host_is_verified = False
        """Until a tracker is detected, a failure more likely means a wrong URL than an outage."""
        self._failure_score = 0.0
        """The weighted count of consecutive failures, over all requests."""

    async def call_with_retries[T](self, attempt: Callable[[], Awaitable[T]], *, is_splittable: bool) -> T:
        """Return `attempt()`, retrying it on `TransientError`.

        A request that `is_splittable` gets fewer attempts, since its caller can request fewer rows instead.
        """
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=partial(self._should_stop, is_splittable),
            wait=self._compute_backoff_seconds,
            reraise=True,
        )
        return await retrying(self._call_with_circuit_breaker, attempt)

    async def _call_with_circuit_breaker[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        try:
            result = await attempt()
        except TransientError as error:
            self._failure_score += _get_failure_weight(error)
            if self._failure_score > _MAX_FAILURE_SCORE:
                raise BugmillError(str(error)) from None
            raise
        self._failure_score = 0
        return result

    def _should_stop(self, is_splittable: bool, state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, TransientError)
        if isinstance(error, RateLimitedError):
            max_attempts = 10
        elif isinstance(error, ConnectionFailedError):
            max_attempts = 8 if self.host_is_verified else 2
        elif error.is_too_large:
            max_attempts = 1 if is_splittable else 4
        elif error.is_request_specific:
            max_attempts = 3 if is_splittable or not self.host_is_verified else 5
        else:
            max_attempts = 3 if is_splittable else 8
            # Red Hat reports a timeout as a 503, and some proxies as a 502 or a dropped connection.
            error.is_too_large = is_splittable
        return state.attempt_number >= max_attempts

    def _compute_backoff_seconds(self, state: RetryCallState) -> float:
        exponent = max(state.attempt_number - 1, self._failure_score // _FAILURE_SCORE_PER_DOUBLING)
        jitter = random.uniform(1, _MAX_JITTER_FACTOR)
        return float(INITIAL_BACKOFF_SECONDS * 2 ** min(exponent, _MAX_BACKOFF_EXPONENT) * jitter)


def _get_failure_weight(error: TransientError) -> float:
    """A 500 usually concerns one report and a timeout one page, so they are weak evidence of an outage."""
    if error.is_request_specific:
        return 0.1
    return 0.5 if error.is_too_large else 1
