"""Upkeep of the ledger, done only while this process has calls in it: renewing leases, and pruning."""

import asyncio
import contextvars
import logging
import time

from askback.asking.call import Call
from askback.errors import DatabaseError
from askback.ledger import moves
from askback.settings import Settings
from askback.storage.database import Database

logger = logging.getLogger(__name__)

_PRUNE_EVERY = 3600.0


class Leases:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._held: dict[str, Call] = {}
        self._task: asyncio.Task[None] | None = None
        self._prune_at = 0.0

    def hold(self, call: Call) -> None:
        self._held[call.id] = call
        if self._task is None or self._task.done():
            # An empty context, or the task would keep the first call alive for as long as it runs.
            self._task = asyncio.create_task(self._keep_up(), context=contextvars.Context())

    def release(self, call: Call) -> None:
        self._held.pop(call.id, None)

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _keep_up(self) -> None:
        pause = usual_pause = self._settings.lease / 3
        while self._held:
            await asyncio.sleep(pause)
            try:
                await self._renew()
                await self._prune()
                pause = usual_pause
            except DatabaseError as error:
                logger.log(logging.WARNING if pause == usual_pause else logging.DEBUG, "%s", error)
                pause = min(moves.RETRY_PAUSE, usual_pause / 2)

    async def _renew(self) -> None:
        if not self._held:
            return
        waiting = await self._database.run(
            moves.renew, self._database, list(self._held), self._settings.lease
        )
        # Rings get lost, as when the process that recorded an answer dies before it rings.
        for call_id, call in self._held.items():
            if call_id not in waiting and call.open_question:
                call.bell.ring()

    async def _prune(self) -> None:
        if time.monotonic() >= self._prune_at:
            await self._database.run(moves.prune, self._database, self._settings.keep_days)
            self._prune_at = time.monotonic() + _PRUNE_EVERY
