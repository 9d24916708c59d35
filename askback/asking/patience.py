"""Riding out a database restart."""

import asyncio
import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from askback.errors import DatabaseUnavailable
from askback.ledger.moves import RETRY_PAUSE
from askback.storage.database import Database

P = ParamSpec("P")
T = TypeVar("T")

PATIENCE = 15.0


async def patiently(
    database: Database, work: Callable[Concatenate[Database, P], T], /, *args: P.args, **kwargs: P.kwargs
) -> T:
    """Run ledger work that is safe to repeat, trying for `PATIENCE` seconds while the database is out."""
    deadline, pause = time.monotonic() + PATIENCE, 0.05
    while True:
        try:
            return await database.run(work, database, *args, **kwargs)
        except DatabaseUnavailable:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(pause)
        pause = min(2 * pause, RETRY_PAUSE)
