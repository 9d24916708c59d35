"""Every change of state in the ledger. Each is one transaction, and safe to repeat.

These functions block: run them with `Database.run`.
"""

import secrets
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, exists, func, select
from sqlalchemy.exc import IntegrityError

from askback.ledger.records import INBOX_TOPIC, WITHDRAWN, Closing, Outcome, Question, call_topic
from askback.ledger.tables import LEDGER, calls, keys, questions, watchers
from askback.storage.database import Database

RETRY_PAUSE = 1.0
"""The longest that a process waits before it tries an unavailable database again."""

# Statements on a confirmation's path are built once: building one costs more than running it.
_ADD_CALL = calls.insert()
_ADD_QUESTION = questions.insert()
_UPDATE_RUNNING_CALL = calls.update().where(calls.c.id == bindparam("call"), calls.c.state == "running")
_CLOSE = questions.update().where(questions.c.id == bindparam("question"), questions.c.state == "open")
_ANSWER = _CLOSE.where(questions.c.expires_at > bindparam("now"))
_UPTIME = select(func.extract("epoch", func.now() - func.pg_postmaster_start_time()))
_TIME_TO_RECONNECT = 3 * RETRY_PAUSE + 5  # the 5 is the timeout of a connection attempt


def open_ledger(database: Database) -> None:
    database.prepare(LEDGER)
    database.bells.start()


def sealing_key(database: Database) -> str:
    """The secret that all processes on this database share, made by the first to need it."""
    open_ledger(database)
    stored = select(keys.c.secret).where(keys.c.purpose == "request_state")
    with database.write() as connection:
        new = database.insert(keys).values(purpose="request_state", secret=secrets.token_hex(32))
        connection.execute(new.on_conflict_do_nothing())
        return str(connection.scalar(stored))


def ask(database: Database, question: Question, fingerprint: str, join_key: str | None, lease: float) -> bool:
    """Open a question, and its call if this is the first.

    False if the call is lost, or if an identical call holds `join_key`.
    """
    open_ledger(database)
    now = question.asked_at.timestamp()
    call = {"join_key": join_key, "lease_until": time.time() + lease}
    try:
        with database.write() as connection:
            if question.number == 1:
                connection.execute(_ADD_CALL, call | _new_call(question, fingerprint, database.bells.name))
            elif not connection.execute(_UPDATE_RUNNING_CALL, call | {"call": question.call_id}).rowcount:
                return False
            connection.execute(
                _ADD_QUESTION,
                {
                    "id": question.id,
                    "call_id": question.call_id,
                    "number": question.number,
                    "route": question.route,
                    "message": question.message,
                    "form": question.schema,
                    "url": question.url,
                    "subject": question.subject,
                    "asked_at": now,
                    "expires_at": question.expires_at.timestamp(),
                    "state": "open",
                },
            )
    except IntegrityError:
        # The clash may be with this very question, from a commit whose acknowledgement was lost.
        with database.read() as connection:
            if not connection.scalar(select(exists().where(questions.c.id == question.id))):
                return False
    _announce(database, question, to_others=question.number > 1)
    return True


def _new_call(question: Question, fingerprint: str, owner: str) -> dict[str, Any]:
    return {
        "id": question.call_id,
        "server": question.server,
        "principal": question.principal or "",
        "tool": question.tool,
        "arguments": question.arguments,
        "fingerprint": fingerprint,
        "owner": owner,
        "state": "running",
        "started_at": question.asked_at.timestamp(),
    }


def close(
    database: Database, question: Question, closing: Closing, by_owner: bool, *, is_awaited: bool = False
) -> bool:
    """Make the question's one move. False if it has made it already, or is too late for an answer.

    `is_awaited` says that the caller wants the call's result even though this question is withdrawn.
    """
    now = time.time()
    values = _closed(closing, now) | {"question": question.id}
    with database.write() as connection:
        if closing.state == "answered":
            moved = connection.execute(_ANSWER, values | {"now": now}).rowcount
        else:
            moved = connection.execute(_CLOSE, values).rowcount
        if moved and closing.state == "withdrawn" and question.route == "inbox" and not is_awaited:
            # Nobody wants this call's result, so an identical call is a new one.
            connection.execute(calls.update().where(calls.c.id == question.call_id).values(join_key=None))
    _announce(database, question, to_others=not by_owner)
    return bool(moved)


def _closed(closing: Closing, now: float) -> dict[str, Any]:
    return {
        "state": closing.state,
        "action": closing.action,
        "content": closing.content,
        "reason": closing.reason,
        "answered_by": closing.answered_by,
        "closed_at": now,
    }


def mark_invalid(database: Database, question: Question) -> None:
    """Note that the tool's own model refused an answer, so that the audit trail shows no consent."""
    with database.write() as connection:
        refused = questions.update().where(questions.c.id == question.id)
        connection.execute(refused.values(action="cancel", reason="invalid_answer"))


def finish(database: Database, last: Question, reply: dict[str, Any], outcome: Outcome) -> None:
    """Store the reply of the call whose last question, as far as its owner knows, is `last`."""
    now = time.time()
    said = {"summary": outcome.summary, "is_error": outcome.is_error}
    ended = {"call": last.call_id, "state": "finished", "ended_at": now, "reply": reply}
    with database.write() as connection:
        if not connection.execute(_UPDATE_RUNNING_CALL, ended | said).rowcount:
            # It stays lost, as its waiters were told, but the audit trail learns how it ended.
            connection.execute(calls.update().where(calls.c.id == last.call_id).values(said))
        if last.state == "open":
            _withdraw_from(connection, [last.call_id], now)
    _announce(database, last, to_others=True)


def renew(database: Database, call_ids: Sequence[str], lease: float) -> set[str]:
    """Extend these calls' leases. Returns those that still have an open question."""
    mine = calls.c.id.in_(call_ids) & (calls.c.state == "running")
    with database.write() as connection:
        connection.execute(calls.update().where(mine).values(lease_until=time.time() + lease))
        waiting = select(questions.c.call_id).join(calls).where(mine, questions.c.state == "open")
        return set(connection.scalars(waiting))


def reap(database: Database) -> None:
    """Declare lost the calls whose process has died or has let their lease lapse."""
    running = calls.c.ended_at.is_(None)
    with database.read() as connection:
        lapsed = calls.c.lease_until < _lease_clock(database, connection)
        others = select(calls.c.owner, lapsed).where(running, calls.c.owner != database.bells.name).distinct()
        owners = connection.execute(others).all()
    dead = [owner for owner in {owner for owner, _ in owners} if database.bells.is_gone(owner)]
    late = [owner for owner, is_late in owners if is_late]
    if not dead and not late:
        return
    now = time.time()
    forsaken = calls.c.owner.in_(dead) | (calls.c.owner.in_(late) & lapsed)
    with database.write() as connection:
        lose = calls.update().where(running, forsaken).values(state="lost", ended_at=now)
        lost = list(connection.scalars(lose.returning(calls.c.id)))
        _withdraw_from(connection, lost, now)
    for start in range(0, len(lost), 50):  # a ring has to fit in one pipe write and one NOTIFY
        database.ring(INBOX_TOPIC, *map(call_topic, lost[start : start + 50]))


def _lease_clock(database: Database, connection: Connection) -> float:
    """The time by which leases lapse. It stands still until owners have had a chance to reconnect."""
    if database.dialect == "postgresql" and connection.execute(_UPTIME).scalar_one() < _TIME_TO_RECONNECT:
        return 0.0
    return time.time()


def _withdraw_from(connection: Connection, call_ids: Sequence[str], now: float) -> None:
    still_open = questions.c.call_id.in_(call_ids) & (questions.c.state == "open")
    connection.execute(questions.update().where(still_open).values(_closed(WITHDRAWN, now)))


def prune(database: Database, keep_days: float) -> None:
    """Delete calls that ended long ago, with their questions, in batches that keep other writers moving."""
    open_ledger(database)
    reap(database)
    now = time.time()
    old = select(calls.c.id).where(calls.c.ended_at < now - keep_days * 86400).limit(500)
    while True:
        with database.write() as connection:
            if not connection.execute(calls.delete().where(calls.c.id.in_(old))).rowcount:
                connection.execute(watchers.delete().where(watchers.c.lease_until < now))
                return


def _announce(database: Database, question: Question, *, to_others: bool) -> None:
    if question.route == "inbox":
        database.ring(INBOX_TOPIC, call_topic(question.call_id))
    elif to_others and question.route == "round_trip":
        database.ring(call_topic(question.call_id))
