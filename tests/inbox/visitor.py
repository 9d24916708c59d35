"""The requests of the page's script, without a browser."""

import json
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2


class Visitor:
    def __init__(self, link):
        self.home = link.partition("sign-in")[0]
        origin = f"http://{urlsplit(link).netloc}"
        self.http = httpx2.Client(
            base_url=self.home, headers={"Origin": origin}, trust_env=False, verify=False, timeout=30
        )
        token = link.partition("#")[2]
        self.arrival = self.http.post("sign-in", data={"token": token}) if token else self.http.get(link)
        if found := re.search(r'name="csrf-token" content="(.+?)"', self.arrival.text):
            self.http.headers["X-CSRF-Token"] = found[1]

    def answer(self, question, action="accept", entries=None, **options):
        body = {"action": action, "entries": entries or {}}
        return self.http.post(f"questions/{question.id}", json=body, **options)

    @contextmanager
    def watching(self):
        with self.http.stream("GET", "events") as stream:
            assert stream.status_code == 200
            yield (json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line)
