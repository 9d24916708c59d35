"""Keeps a connection open beyond the task or the timeout that it was opened in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, TypeVar

import anyio

_T = TypeVar("_T")


@asynccontextmanager
async def in_own_task(context: AbstractAsyncContextManager[_T]) -> AsyncIterator[_T]:
    """`context`, which may now be entered in one task and left in another.

    A task group must be left where it was entered, which `wait_for`, `gather` and `fail_after` all break.
    """
    entered: asyncio.Future[_T] = asyncio.get_running_loop().create_future()
    leaving, scope = asyncio.Event(), anyio.CancelScope()

    async def hold() -> None:
        with scope:
            async with context as value:
                entered.set_result(value)
                await leaving.wait()

    task = asyncio.create_task(hold())
    outcomes: list[asyncio.Future[Any]] = [entered, task]
    try:
        await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()
        yield entered.result()
    finally:
        leaving.set()
        if not entered.done():
            scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.wait([task])
    task.result()
