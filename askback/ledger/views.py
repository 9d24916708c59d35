"""Reading the ledger. These functions block: run them with `Database.run`.

Each first reaps, so that a dead process's question never looks open.
"""

import time
from typing import Any

from sqlalchemy import Connection, Select, bindparam, select

from askback.ledger.moves import open_ledger, reap
from askback.ledger.records import Outcome, Progress, Question
from askback.ledger.tables import (
    OUTCOME_COLUMNS,
    QUESTION_ROWS,
    calls,
    moment,
    outcome_of,
    question_of,
    questions,
)
from askback.storage.database import Database

RECENT = 3600.0
# Usually there is none, and this spares a confirmation the cost of reaping.
_ANY_OPEN_ON_SUBJECT = select(questions.c.id).where(
    questions.c.closed_at.is_(None), questions.c.subject == bindparam("subject")
)


def _fresh(database: Database) -> Database:
    open_ledger(database)
    reap(database)
    return database


def _of(principal: str | None, query: Select[Any]) -> Select[Any]:
    return query if principal is None else query.where(calls.c.principal == principal)


def question(database: Database, question_id: str, principal: str | None = None) -> Question | None:
    with _fresh(database).read() as connection:
        row = connection.execute(_of(principal, QUESTION_ROWS.where(questions.c.id == question_id))).first()
    return question_of(row) if row else None


def progress(database: Database, call_id: str, fingerprint: str) -> Progress | None:
    """How a call stands, if it is the call that `fingerprint` describes."""
    query = QUESTION_ROWS.add_columns(calls.c.reply).order_by(questions.c.number)
    with _fresh(database).read() as connection:
        rows = connection.execute(
            query.where(calls.c.id == call_id, calls.c.fingerprint == fingerprint)
        ).all()
    if not rows:
        return None
    call = rows[0]
    return Progress(
        call.call_state, tuple(map(question_of, rows)), call.reply, call.ended_at and moment(call.ended_at)
    )


def _still_open() -> Select[Any]:
    unanswered = QUESTION_ROWS.where(questions.c.closed_at.is_(None), questions.c.expires_at > time.time())
    return unanswered.order_by(questions.c.asked_at)


def open_in_server(database: Database, server: str, principal: str, subject: str | None) -> list[Question]:
    query = _still_open().where(calls.c.server == server)
    if subject is not None:
        open_ledger(database)
        with database.read() as connection:
            if connection.execute(_ANY_OPEN_ON_SUBJECT, {"subject": subject}).first() is None:
                return []
        query = query.where(questions.c.subject == subject)
    with _fresh(database).read() as connection:
        return [question_of(row) for row in connection.execute(_of(principal, query))]


def open_in_inbox(database: Database, principal: str | None) -> list[Question]:
    with _fresh(database).read() as connection:
        rows = connection.execute(_of(principal, _still_open().where(questions.c.route == "inbox"))).all()
        earlier = _recent_outcomes(connection, {row.fingerprint for row in rows})
    return [question_of(row, earlier.get(row.fingerprint, ())) for row in rows]


def _recent_outcomes(connection: Connection, fingerprints: set[str]) -> dict[str, tuple[Outcome, ...]]:
    recent = select(calls.c.fingerprint, *OUTCOME_COLUMNS).order_by(calls.c.ended_at.desc())
    found: dict[str, tuple[Outcome, ...]] = {}
    if fingerprints:
        identical = calls.c.fingerprint.in_(fingerprints) & (calls.c.ended_at > time.time() - RECENT)
        for row in connection.execute(recent.where(identical)):
            found[row.fingerprint] = (*found.get(row.fingerprint, ()), outcome_of(row))
    return found


def has_sequel(database: Database, asked: Question) -> bool:
    """Whether the call went on to another question."""
    later = select(questions.c.id).where(
        questions.c.call_id == asked.call_id, questions.c.number > asked.number
    )
    with database.read() as connection:
        return connection.execute(later).first() is not None


def history(database: Database, principal: str | None, limit: int | None) -> list[Question]:
    newest_first = QUESTION_ROWS.order_by(questions.c.asked_at.desc()).limit(limit)
    with _fresh(database).read() as connection:
        return [question_of(row) for row in connection.execute(_of(principal, newest_first))]


def check(database: Database) -> None:
    """Raise `DatabaseError` unless the ledger can be read."""
    open_ledger(database)
    with database.read() as connection:
        connection.execute(select(calls.c.id).limit(1))
