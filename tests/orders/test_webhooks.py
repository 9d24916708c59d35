import json
import threading
import time
from email.utils import formatdate

import anyio
import pytest

from askback_orders import signing, webhooks
from askback_orders.store import orders, outbox
from askback_orders.webhooks import Sender, retry_delay
from tests.orders.hosts import DECLINE, in_process
from tests.orders.receiver import Receiver
from tests.orders.shop import approval, place
from tests.support.processes import free_port

pytestmark = pytest.mark.anyio


async def until(condition):
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.01)


def sending(db, url, secrets=()):
    sender = Sender(url, secrets)
    sender.turn_on(db)
    return sender.running(db)


async def test_each_event_arrives_signed_and_from_any_process(db, command, caplog):
    caplog.set_level("INFO")
    place(db, JAS=1)  # before webhooks were on
    with Receiver() as receiver:
        async with in_process(db, webhook=receiver.url) as host:
            host.answers = [DECLINE]
            await host.order(TEA=1)
            order = (await host.order(TEA=1, note="急"))["order"]
            command("fulfil", order["id"], "--database", db.location)
            await until(lambda: not outbox.undelivered(db))
    secret = command("webhooks", "--secret", "--database", db.location).out.strip()
    placed, fulfilled = receiver.deliveries
    assert json.loads(placed.body) == {
        "type": "order.placed",
        "timestamp": order["history"][0]["at"],
        "data": order,
    }
    assert fulfilled.event == (order["id"], "order.fulfilled")
    assert placed.is_signed_with(secret)
    assert not placed.is_signed_with(signing.new_secret())
    assert placed.id != fulfilled.id
    assert receiver.url not in caplog.text
    assert abs(int(placed.headers["webhook-timestamp"]) - time.time()) < 300


async def test_a_failed_event_is_repeated_with_its_id_and_holds_back_the_next_of_its_order(db, monkeypatch):
    monkeypatch.setattr(webhooks, "FIRST_DELAY", 0.01)
    statuses, secrets = iter([500, 302, 429]), [signing.new_secret(), signing.new_secret()]
    with Receiver(lambda: next(statuses, 200)) as receiver:
        async with sending(db, receiver.url, secrets):
            orders.close(db, None, place(db, TEA=1).id, "cancelled", approval())
            await until(lambda: not outbox.undelivered(db))
    *tries, cancelled = receiver.deliveries
    assert [delivery.status for delivery in tries] == [500, 302, 429, 200]
    assert len({(delivery.id, delivery.body) for delivery in tries}) == 1
    assert cancelled.event == (1, "order.cancelled")
    assert all(cancelled.is_signed_with(secret) for secret in secrets)


async def test_several_senders_share_the_events(db, monkeypatch):
    monkeypatch.setattr(outbox, "LEASE_SECONDS", 1000)
    outbox.turn_on(db, signing.new_secret())
    placed = [place(db, **{"0042": 1}).id for _ in range(30)]
    with Receiver() as receiver:
        async with sending(db, receiver.url), sending(db, receiver.url), sending(db, receiver.url):
            await until(lambda: not outbox.undelivered(db))
    assert sorted(delivery.event[0] for delivery in receiver.deliveries) == placed


async def test_the_event_of_a_sender_that_died_is_sent_by_another(db, monkeypatch):
    monkeypatch.setattr(outbox, "LEASE_SECONDS", 0.2)
    outbox.turn_on(db, signing.new_secret())
    place(db, TEA=1)
    [abandoned] = outbox.claim(db, 8)
    with Receiver() as receiver:
        async with sending(db, receiver.url):
            await until(lambda: receiver.taken)
    assert receiver.taken[0].id == abandoned.id


async def test_the_operator_sees_failures_and_a_restart_repeats_them(lite, command, monkeypatch, caplog):
    monkeypatch.setattr(webhooks, "FIRST_DELAY", 1000)
    async with sending(lite, f"http://127.0.0.1:{free_port()}/"):
        place(lite, TEA=1)
        await until(lambda: outbox.undelivered(lite)[0].attempts)
        assert "1 event again" in command("webhooks", "--retry", "--database", lite.location).out
        await until(lambda: outbox.undelivered(lite)[0].attempts == 2)
    shown = command("webhooks", "--database", lite.location)
    assert shown.code == 1
    assert "ConnectError" in shown.out
    assert "order.placed of order 1 failed" in caplog.text
    assert json.loads(command("webhooks", "--json", "--database", lite.location).out)[0]["attempts"] == 2

    with Receiver() as receiver:
        async with sending(lite, receiver.url):
            await until(lambda: not outbox.undelivered(lite))
    assert command("webhooks", "--database", lite.location) == (0, "Every event has been delivered.\n", "")


async def test_a_receiver_that_hangs_is_given_up_on(lite, monkeypatch):
    monkeypatch.setattr(webhooks, "REQUEST_SECONDS", 0.1)
    released = threading.Event()
    with Receiver(lambda: released.wait() and 200) as receiver:
        async with sending(lite, receiver.url):
            place(lite, TEA=1)
            await until(lambda: outbox.undelivered(lite)[0].attempts)
            assert "no reply within" in outbox.undelivered(lite)[0].last_error
            released.set()


async def test_a_receiver_that_is_gone_gets_nothing_more_and_nothing_is_lost(lite, command, caplog):
    with Receiver(lambda: 410) as receiver:
        async with sending(lite, receiver.url):
            place(lite, TEA=1)
            await until(lambda: "restart to send" in caplog.text)
            place(lite, TEA=1)
    assert len(receiver.deliveries) == 1
    assert "dropped 2 undelivered events" in command("webhooks", "--off", "--database", lite.location).out
    place(lite, TEA=1)
    assert outbox.undelivered(lite) == []


async def test_a_server_that_is_closed_at_once_still_sends(lite, monkeypatch):
    monkeypatch.setattr(webhooks, "_LAST_CHANCE_SECONDS", 60)
    with Receiver() as receiver:
        async with sending(lite, receiver.url):
            place(lite, TEA=1)
    assert len(receiver.taken) == 1


def test_retries_back_off_to_an_hour_and_heed_retry_after():
    delays = [retry_delay(attempts) for attempts in range(1, 13)]
    assert delays == sorted(delays)
    assert delays[0] <= 1
    assert 2880 <= retry_delay(10**6) <= 3600
    assert (retry_delay(1, "120"), retry_delay(1, "9" * 400)) == (120, 3600)
    assert 200 < retry_delay(1, formatdate(time.time() + 300, usegmt=True)) <= 300
    assert retry_delay(1, "soon") <= 1
