"""One plain HTTP request to a test's own server."""

from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import urlsplit


@dataclass
class Fetched:
    status: int
    headers: HTTPMessage
    text: str


def fetch(url, body=None, **headers):
    """GET, or POST if there is a body. In a header's name, `_` stands for `-`."""
    place = urlsplit(url)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(HTTPConnection(place.netloc, timeout=60)) as connection:
        path = place.path + (f"?{place.query}" if place.query else "")
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return Fetched(response.status, response.headers, response.read().decode())
