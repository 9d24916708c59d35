"""The inbox route, as a request sees it: join the call, hold for a while, then collect or say "wait"."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from askback import sdk_private
from askback.asking import replies
from askback.asking.following import look
from askback.asking.patience import patiently
from askback.asking.request import HostRequest
from askback.errors import DatabaseError
from askback.ledger import moves, presence, views
from askback.ledger.records import OWNER_CHECK, WITHDRAWN, Progress

if TYPE_CHECKING:
    from askback.asking.desk import Desk
    from askback.inbox.desktop import DesktopPage


class Holding:
    def __init__(self, desk: "Desk") -> None:
        self._desk = desk
        self._settings = desk.settings
        self._database = desk.server.database
        self._page: DesktopPage | None = None

    async def join(self, request: HostRequest) -> dict[str, Any] | None:
        """Join the identical call that is in the inbox, or collect its outcome. None if there is none."""
        key = request.join_key(self._desk.process)
        found = await patiently(self._database, presence.find_joinable, key, self._settings.question_ttl)
        if found is None:
            return None
        call_id, has_ended = found
        if has_ended:
            return replies.final(
                request.method, await look(self._database, request, call_id), collected_later=True
            )
        if call := self._desk.calls.get(call_id):
            call.latest = request
        return await self.hold(request, call_id, is_first=False)

    async def hold(self, request: HostRequest, call_id: str, *, is_first: bool) -> dict[str, Any]:
        try:
            return await self._hold(request, call_id, is_first)
        except DatabaseError as error:
            return replies.refusal(request.method, replies.out_of_sight(error))

    async def _hold(self, request: HostRequest, call_id: str, is_first: bool) -> dict[str, Any]:
        database, dropped = self._database, asyncio.Event()
        await patiently(database, presence.join, call_id)
        try:
            with request.on_drop(dropped.set):
                is_seen = await self._draw_attention(request)
                progress = await self._wait(request, call_id, must_tell=is_first and not is_seen)
        except (asyncio.CancelledError, DatabaseError):
            with suppress(DatabaseError):
                await database.run(self._walk_out, request, call_id)
            raise
        has_ended, is_heard = progress.state != "running", not dropped.is_set()
        collected, told = is_heard and has_ended, is_heard and not has_ended
        times_told = 2
        with suppress(DatabaseError):  # the reply matters more than the note that it was given
            _, times_told = await database.run(
                presence.leave, database, call_id, collected=collected, told_to_wait=told
            )
        if has_ended:
            return replies.final(request.method, progress)
        text = replies.waiting(progress.questions[-1], self._where(request, is_seen), again=times_told > 1)
        return replies.refusal(request.method, text)

    async def _wait(self, request: HostRequest, call_id: str, *, must_tell: bool) -> Progress:
        """`must_tell` means that the user learns of an open question only if this request returns."""
        # The host's timeout runs from its request, so the hold does too.
        deadline = request.arrived + self._settings.hold
        async with self._desk.listen(call_id) as bell:
            while True:
                is_ours = call_id in self._desk.calls
                progress = await look(self._database, request, call_id)
                left = deadline - time.monotonic()
                is_unseen = must_tell and progress.questions[-1].state == "open"
                if progress.state != "running" or is_unseen or left <= 0:
                    return progress
                if is_ours:
                    await bell.wait(left)
                elif self._desk.is_closing:
                    return progress  # The call goes on in its own process, where the next request finds it.
                else:
                    await bell.wait(min(left, OWNER_CHECK))

    def _walk_out(self, request: HostRequest, call_id: str) -> None:
        """The last request to be cancelled takes the question with it. A dropped connection does not."""
        still_joined, _ = presence.leave(self._database, call_id)
        if not still_joined and sdk_private.was_cancelled(request.context.session):
            progress = views.progress(self._database, call_id, request.fingerprint)
            if progress is not None:
                moves.close(self._database, progress.questions[-1], WITHDRAWN, by_owner=False)

    async def _draw_attention(self, request: HostRequest) -> bool:
        """Whether someone may be looking, after opening the page if nobody was."""
        if await patiently(self._database, presence.is_watched, request.principal or ""):
            return True
        if self._settings.no_browser or not self._desk.on_stdio or self._desk.host_is_gone:
            return False
        if self._page is None:
            from askback.inbox.desktop import DesktopPage

            self._page = DesktopPage(self._database)
        return await self._page.show()

    def _where(self, request: HostRequest, is_seen: bool) -> str:
        database = ("--database", str(self._database))
        if request.principal is None:
            lead = "It is in their open askback inbox. They can also" if is_seen else "To answer it, they"
            command = replies.command("inbox", *database)
            return f"{lead} run this in their own terminal (do not run it for them):\n{command}"
        http = request.context.request
        root = self._settings.public_url or (
            http and f"{http.url.scheme}://{http.url.netloc}{http.scope['root_path']}"
        )
        page = f"{(root or '').rstrip('/')}/inbox"
        link = replies.command("inbox", "--link", "--principal", request.principal, "--url", page, *database)
        return (
            f"They answer it at {page}. If they are not signed in there, the server's operator runs this "
            f"(do not run it for them):\n{link}"
        )

    async def close(self) -> None:
        if self._page:
            await self._page.close()
