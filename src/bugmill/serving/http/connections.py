"""A header timeout and a connection limit for Uvicorn, which has neither for idle connections."""

import asyncio
import socket
import sys
from functools import partial
from time import monotonic
from typing import cast

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_TIMEOUT_SECONDS = 10
MAX_CONNECTIONS = 512
LISTEN_BACKLOG = 2048

_MIN_EVICTION_AGE_SECONDS = 0.25
"""A client has at least this long to send a request, even at the connection limit."""
_RETRY_DELAY_SECONDS = 0.05


def get_connection_limit() -> int:
    """Return `MAX_CONNECTIONS`, or half of the file descriptor limit if that is lower."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    descriptor_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return min(MAX_CONNECTIONS, descriptor_limit // 2)


class HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection whose request headers take over `HEADER_TIMEOUT_SECONDS` to arrive.

    `waiting_since` is the `time.monotonic` value of the latest connect, request start or response end.
    """

    waiting_since = 0.0
    _header_timer: asyncio.TimerHandle | None = None

    @property
    def is_waiting_for_client(self) -> bool:
        """False only while the server has a complete request and can write its response."""
        return not self._has_request or self.cycle.more_body or self.flow.write_paused

    @property
    def _has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_header_timer()

    def data_received(self, data: bytes) -> None:
        if not self._has_request and self._header_timer is None:
            self._start_header_timer()
        super().data_received(data)
        if self._has_request:
            self._cancel_header_timer()

    def on_response_complete(self) -> None:
        self.waiting_since = monotonic()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._cancel_header_timer()
        super().connection_lost(exc)

    def _start_header_timer(self) -> None:
        self.waiting_since = monotonic()
        self._header_timer = self.loop.call_later(HEADER_TIMEOUT_SECONDS, self.transport.abort)

    def _cancel_header_timer(self) -> None:
        if self._header_timer is not None:
            self._header_timer.cancel()
            self._header_timer = None


class ConnectionLimitedServer(uvicorn.Server):
    """At the connection limit, a new connection evicts the one that has waited longest for its client.

    It has its own accept loop, because asyncio's accepts connections until the file descriptors run out.
    """

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._accept_tasks = [
            asyncio.create_task(self._accept_connections(listener)) for listener in sockets or ()
        ]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._accept_tasks:
            task.cancel()
        await asyncio.gather(*self._accept_tasks, return_exceptions=True)
        await super().shutdown(sockets)

    async def _accept_connections(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        connection_limit = get_connection_limit()
        create_protocol = partial(HeaderTimeoutProtocol, self.config, self.server_state, self.lifespan.state)
        listener.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(listener)
                await loop.connect_accepted_socket(create_protocol, client)
            except OSError:  # The client has disconnected, or the system is out of file descriptors.
                await asyncio.sleep(_RETRY_DELAY_SECONDS)
            while len(self.server_state.connections) > connection_limit:
                await asyncio.sleep(0 if self._evict_connection() else _RETRY_DELAY_SECONDS)

    def _evict_connection(self) -> bool:
        """Close the connection that has waited longest for its client. Return whether there was one."""
        connections = cast("set[HeaderTimeoutProtocol]", self.server_state.connections)
        waiting = (connection for connection in connections if connection.is_waiting_for_client)
        oldest = min(waiting, key=lambda connection: connection.waiting_since, default=None)
        if oldest is None or monotonic() - oldest.waiting_since < _MIN_EVICTION_AGE_SECONDS:
            return False
        oldest.transport.abort()
        return True
