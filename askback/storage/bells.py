"""Wake-ups between tasks and processes that share a database.

A ring carries no data and promises no delivery: it only tells a listener to read the database again.
"""

import json
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from askback.bell import Bell

__all__ = ["EVERYTHING", "Bell", "BellWire", "Bells", "Receiver"]

Receiver = Callable[[str], None]
EVERYTHING = "*"
"""What a wire delivers when it may have missed something."""


class BellWire(Protocol):
    """Carries rings to other processes."""

    def start(self, name: str, receive: Receiver) -> None:
        """Hand every message from now on to `receive`, on a thread."""

    def send(self, sender: str, message: str) -> None: ...

    def is_gone(self, name: str) -> bool:
        """True only if the process that started under this name has certainly ended."""

    def is_alone(self, name: str) -> bool:
        """True only if certainly no other process has started."""

    def stop(self) -> None: ...


class Bells:
    """The bells of one `Database`, by topic."""

    def __init__(self, wire: BellWire) -> None:
        self.name = secrets.token_hex(8)
        self.started = False
        self.is_gone = wire.is_gone
        self._wire = wire
        self._by_topic: dict[str, set[Bell]] = {}
        self._lock = threading.RLock()

    def start(self) -> None:
        with self._lock:
            if not self.started:
                self._wire.start(self.name, self._receive)
                self.started = True

    def stop(self) -> None:
        with self._lock:
            if self.started:
                self._wire.stop()
                self.started = False

    def is_alone(self) -> bool:
        return self.started and self._wire.is_alone(self.name)

    @contextmanager
    def hung(self, topic: str, bell: Bell) -> Iterator[Bell]:
        with self._lock:
            self._by_topic.setdefault(topic, set()).add(bell)
        try:
            yield bell
        finally:
            with self._lock:
                self._by_topic[topic].discard(bell)
                if not self._by_topic[topic]:
                    del self._by_topic[topic]

    def ring(self, topics: Sequence[str]) -> None:
        self._ring_here(topics)
        self._wire.send(self.name, json.dumps([self.name, *topics]))

    def _receive(self, message: str) -> None:
        try:
            sender, *topics = map(str, json.loads(message))
        except (ValueError, TypeError):
            with self._lock:
                sender, topics = "", list(self._by_topic)
        if sender != self.name:
            self._ring_here(topics)

    def _ring_here(self, topics: Sequence[str]) -> None:
        with self._lock:
            bells = [bell for topic in topics for bell in self._by_topic.get(topic, ())]
        for bell in bells:
            bell.ring_from_any_thread()
