"""Who is waiting: the requests that are joined to an inbox call, and the inboxes that are watching.

These functions block: run them with `Database.run`.
"""

import time

from sqlalchemy import select

from askback.ledger.moves import open_ledger, reap
from askback.ledger.tables import calls, watchers
from askback.storage.database import Database

WATCH_LEASE = 30.0


def find_joinable(database: Database, join_key: str, keep: float) -> tuple[str, bool] | None:
    """The call that an identical one joins, and whether it has ended already.

    An ended call is handed out once, within `keep` seconds of its end.
    """
    open_ledger(database)
    holder = select(calls.c.id, calls.c.ended_at, calls.c.lease_until).where(calls.c.join_key == join_key)
    with database.read() as connection:
        if connection.execute(holder).first() is None:
            return None
    reap(database)
    with database.write() as connection:
        call = connection.execute(holder.with_for_update()).first()
        if call is None:
            return None
        if call.ended_at is None:
            return call.id, False
        connection.execute(calls.update().where(calls.c.id == call.id).values(join_key=None))
    # A lost call is noticed late, so its age is counted from its last sign of life.
    return (call.id, True) if time.time() - min(call.ended_at, call.lease_until) <= keep else None


def join(database: Database, call_id: str) -> None:
    with database.write() as connection:
        connection.execute(calls.update().where(calls.c.id == call_id).values(joined=calls.c.joined + 1))


def leave(
    database: Database, call_id: str, *, collected: bool = False, told_to_wait: bool = False
) -> tuple[int, int]:
    """Returns how many requests are still joined, and how many have been told to wait so far."""
    change = calls.update().where(calls.c.id == call_id)
    change = change.values(
        joined=calls.c.joined - 1, waiting_replies=calls.c.waiting_replies + int(told_to_wait)
    )
    if collected:
        change = change.values(join_key=None)
    with database.write() as connection:
        call = connection.execute(change.returning(calls.c.joined, calls.c.waiting_replies)).one()
    return call.joined, call.waiting_replies


def keep_watching(database: Database, watcher_id: str, principal: str | None) -> None:
    until = time.time() + WATCH_LEASE
    row = database.insert(watchers).values(
        id=watcher_id, principal=principal, owner=database.bells.name, lease_until=until
    )
    with database.write() as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"lease_until": until}))


def stop_watching(database: Database, watcher_id: str) -> None:
    with database.write() as connection:
        connection.execute(watchers.delete().where(watchers.c.id == watcher_id))


def is_watched(database: Database, principal: str) -> bool:
    """Whether an inbox that shows this principal's questions is open."""
    shows_them = watchers.c.principal.is_(None) | (watchers.c.principal == principal)
    with database.read() as connection:
        owners = connection.scalars(
            select(watchers.c.owner).where(shows_them, watchers.c.lease_until > time.time())
        )
        return any(not database.bells.is_gone(owner) for owner in set(owners))
