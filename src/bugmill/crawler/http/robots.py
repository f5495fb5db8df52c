"""Fetch a site's robots.txt."""

import httpx

from bugmill.crawler.http.client import HttpClient
from bugmill.crawler.http.errors import RedirectError, RequestRejectedError, TransientError
from bugmill.crawler.http.response import Response, raise_if_challenge_page
from bugmill.errors import FormatError
from bugmill.formats.decoding import decode_text

ROBOTS_USER_AGENT = "bugmill"

_ROBOTS_PATH = "/robots.txt"
_MAX_REDIRECTS = 5


async def fetch_robots_txt(client: HttpClient) -> str:
    """Return the text of the host's robots.txt, or an empty string if it has none.

    Raises `RedirectError` if it redirects to another origin's robots.txt, since the site has then moved.
    """

    def parse_response(response: Response) -> str:
        raise_if_challenge_page(client.host, response)
        if response.is_html and b"user-agent" not in response.body.lower():
            raise FormatError("the response is HTML instead of robots.txt")
        return decode_text(response.body)

    path = _ROBOTS_PATH
    for _ in range(1 + _MAX_REDIRECTS):
        url = str(httpx.URL(client.base_url).copy_with(path=path))
        try:
            return await client.request(parse_response, url, accept="text/plain")
        except RedirectError as redirect:
            path = redirect.location.path
            if path == _ROBOTS_PATH:
                raise
            if redirect.location.netloc.decode() != client.host:
                break
        except RequestRejectedError:
            break
        except TransientError as error:
            if error.status != 200:
                raise
            break  # Some sites serve their home page at every unknown path.
    return ""
