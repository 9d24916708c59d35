"""SIGINT and SIGTERM ask for an orderly stop, and get one within five seconds whatever a tool is doing."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LAST_MOMENT = 4.5


@contextmanager
def stop_requests() -> Iterator[asyncio.Event]:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    if threading.current_thread() is not threading.main_thread():
        yield stop
        return
    backstop = threading.Timer(LAST_MOMENT, _give_up)
    backstop.daemon = True

    def on_signal(*_: object) -> None:
        with suppress(RuntimeError):  # a second signal finds the timer started
            backstop.start()
            loop.call_soon_threadsafe(stop.set)

    # Not the loop's own signal handling, which a tool that blocks the loop would hold up.
    before = {number: signal.signal(number, on_signal) for number in STOP_SIGNALS}
    try:
        yield stop
    finally:
        if not backstop.is_alive():
            for number, handler in before.items():
                signal.signal(number, handler)


def _give_up() -> None:
    logger.warning("Stopping without waiting any longer for a call that is still running")
    os._exit(1)
