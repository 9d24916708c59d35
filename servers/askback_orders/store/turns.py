"""Whose turn it is to ask about an idempotency key.

Calls with one key that arrive together take turns, in any number of processes, so that the person is
asked once. A turn is short, because the question that holds it may have been lost by the host. It only
spares questions: what prevents a second order is the UNIQUE key of `orders`.
"""

import os
import socket
import time

from sqlalchemy import Connection, text

from askback import Database
from askback_orders.rules import Request
from askback_orders.store.tables import writing

# With the inbox's hold of 45 seconds after it, a call still ends within a host's 60.
TURN_SECONDS = 12.0

_MACHINE = socket.gethostname()
_THIS_KEY = "principal = :principal AND idempotency_key = :key"
_TAKE = text(f"""
    INSERT INTO order_turns (principal, idempotency_key, token, machine, pid, expires_at)
    SELECT :principal, :key, :token, :machine, :pid, :expires_at
    WHERE NOT EXISTS (SELECT 1 FROM orders WHERE {_THIS_KEY})
    ON CONFLICT (principal, idempotency_key) DO UPDATE
    SET token = excluded.token, machine = excluded.machine, pid = excluded.pid,
        expires_at = excluded.expires_at
    WHERE order_turns.expires_at < :now OR order_turns.token IN (:token, :abandoned)
""")
_HOLDER = text(f"SELECT token, machine, pid FROM order_turns WHERE {_THIS_KEY}")
_PLACED = text(f"SELECT 1 FROM orders WHERE {_THIS_KEY}")
_CLEAR = text(f"DELETE FROM order_turns WHERE {_THIS_KEY}")
_GIVE_UP = text(f"DELETE FROM order_turns WHERE ({_THIS_KEY} AND token = :token) OR expires_at < :now")


def take(database: Database, request: Request, token: str) -> bool:
    """Whether the call may go on: it has the turn, or the key has its order."""
    now = time.time()
    values = _key(request) | {"token": token, "abandoned": token, "now": now}
    values |= {"machine": _MACHINE, "pid": os.getpid(), "expires_at": now + TURN_SECONDS}
    with writing(database) as connection:
        if connection.execute(_TAKE, values).rowcount or connection.scalar(_PLACED, values):
            return True
        holder = connection.execute(_HOLDER, values).first()
        if holder and holder.machine == _MACHINE and _has_ended(holder.pid):
            return bool(connection.execute(_TAKE, values | {"abandoned": holder.token}).rowcount)
        return False


def give_up(database: Database, request: Request, token: str) -> None:
    """End a turn that led to no order, and sweep away those that crashes left."""
    with writing(database) as connection:
        connection.execute(_GIVE_UP, _key(request) | {"token": token, "now": time.time()})


def clear(connection: Connection, request: Request) -> None:
    """End any turn, within the transaction that gives the key its order."""
    connection.execute(_CLEAR, _key(request))


def _key(request: Request) -> dict[str, object]:
    return {"principal": request.principal or "", "key": request.key}


def _has_ended(pid: int) -> bool:
    if os.name != "posix":  # on Windows, signal 0 is Ctrl-C
        return False
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
