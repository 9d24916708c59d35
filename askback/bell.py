"""The one way that a task in askback waits for news."""

import asyncio
from contextlib import suppress


class Bell:
    """Wakes one waiting task. A ring that comes before the wait is remembered."""

    __slots__ = ("_loop", "_rung", "_waiter")

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = False
        self._waiter: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self._rung = True
        self._wake()

    def ring_from_any_thread(self) -> None:
        with suppress(RuntimeError):  # the loop has closed, so nobody waits
            self._loop.call_soon_threadsafe(self.ring)

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait for a ring, for at most `timeout` seconds. Returns whether one came."""
        if not self._rung:
            self._waiter = self._loop.create_future()
            timer = None if timeout is None else self._loop.call_later(timeout, self._wake)
            try:
                await self._waiter
            finally:
                if timer:
                    timer.cancel()
        rung, self._rung = self._rung, False
        return rung

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
