"""Cline cannot ask, so the person confirms an order on the inbox page, in real Chromium."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.inbox.chromium import chromium
from tests.support.processes import eventually, http_server

pytestmark = pytest.mark.hosts

ORDER_SERVER = [sys.executable, "-m", "mcp_server_orders"]
ORDER = ("orders__create_order", {"items": [{"sku": "TEA-001", "quantity": 2}]})
ENDINGS = pytest.mark.parametrize(
    ("button", "shown", "status", "orders"),
    [("Approve", "Order 1 placed", "placed", 1), ("Decline", "Nothing was ordered", "not_confirmed", 0)],
    ids=["approve", "decline"],
)


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page()


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def stored_orders():
    return output_of(*ORDER_SERVER, "export", "--format", "jsonl").splitlines()


def status_in(result):
    return json.loads(result)["structuredContent"]["status"]


def decide(page, button, shown):
    expect(page.locator(".message")).to_contain_text("25.00")
    assert stored_orders() == []
    page.get_by_role("button", name=button).click()
    expect(page.locator("article")).to_contain_text(shown)


@ENDINGS
def test_a_stdio_server_opens_the_page_and_holds_the_call(
    cline, page, tmp_path, button, shown, status, orders
):
    opened, browser = tmp_path / "opened.txt", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" >> "{opened}"\n')
    browser.chmod(0o700)
    entry = {
        "command": ORDER_SERVER[0],
        "args": [*ORDER_SERVER[1:], "--demo"],
        "env": {"BROWSER": str(browser)},
    }
    cline.register({"orders": entry | {"timeout": 60}})  # Left out, it gives a loaded machine 10 s to start.
    with cline.task(ORDER):
        (link,) = eventually(lambda: opened.exists() and opened.read_text().split(), 90)
        page.goto(link)
        decide(page, button, shown)
    (result,) = cline.model.results
    assert status_in(result) == status
    assert link.partition("token=")[2] not in result
    assert len(stored_orders()) == orders


@ENDINGS
def test_over_sse_the_model_is_told_to_wait_and_its_second_call_joins(
    cline, page, button, shown, status, orders
):
    with http_server([*ORDER_SERVER, "--demo", "--transport", "sse"]) as server:
        cline.register({"orders": {"url": f"{server.url}/sse"}})
        link = output_of(sys.executable, "-m", "askback", "inbox", "--link", "--url", f"{server.url}/inbox")
        with cline.task(ORDER, ORDER):
            eventually(lambda: cline.model.results, 90)
            page.goto(link.strip())
            page.get_by_role("button", name="Sign in").click()
            decide(page, button, shown)
    waiting, result = cline.model.results
    assert "Waiting for the user" in waiting
    assert status_in(result) == status
    assert len(stored_orders()) == orders
