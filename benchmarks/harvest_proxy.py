"""A proxy on the loopback interface that adds latency to an HTTP server, and counts requests."""

import asyncio
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class LatencyProxy:
    def __init__(self, url, round_trip_seconds):
        self.target, self.one_way_seconds, self.request_count = urlsplit(url), round_trip_seconds / 2, 0
        self.loop = asyncio.new_event_loop()
        server = self.loop.run_until_complete(asyncio.start_server(self.handle_connection, "127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{self.target.path.rstrip('/')}"
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    async def handle_connection(self, from_client, to_client):
        from_server, to_server = await asyncio.open_connection(self.target.hostname, self.target.port or 80)
        await asyncio.gather(
            self.relay_chunks(from_client, to_server), self.relay_chunks(from_server, to_client)
        )

    async def relay_chunks(self, reader, writer):
        """Delay every chunk equally, which adds latency without reducing bandwidth."""
        with suppress(ConnectionError):
            while data := await reader.read(2**20):
                self.request_count += data.startswith((b"GET /", b"POST /"))
                self.loop.call_later(self.one_way_seconds, writer.write, data)
        self.loop.call_later(self.one_way_seconds, writer.close)
