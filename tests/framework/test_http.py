import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from askback import FastMCP
from tests.framework.conftest import DESK
from tests.support.web import fetch
from tests.support.wire import DECLINE, MODERN, SseHost, StreamableHost, text

JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/messages/", "/inbox/", "/metrics"])
@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({"Host": "evil.example"}, 421),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_in_one_log_line(site, path, header, status):
    before = site.http.log
    assert fetch(site.http.url + path, **header).status == status
    (line,) = [line for line in site.http.log.removeprefix(before).splitlines() if "Refused" in line]
    assert "--allowed-" in line and "Traceback" not in site.http.log.removeprefix(before)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "mcp.example"}, 200),
        ({"Host": "MCP.example:8443", "Origin": "https://mcp.example:8443"}, 200),
        ({"Host": "mcp.example", "Origin": "https://app.example"}, 200),
        ({"Host": "localhost:9", "Origin": "http://127.0.0.1:9"}, 200),
        ({"Host": "mcp.example.evil.example"}, 421),
        ({"Host": "192.0.2.1"}, 421),
        ({"Host": "mcp.example", "Origin": "null"}, 403),
        ({"Host": "mcp.example", "Origin": "https://mcp.example:444"}, 403),
    ],
)
def test_allowed_hosts_and_origins_are_exact(headers, status):
    mcp = FastMCP(
        "guarded", allowed_host="mcp.example", allowed_origin="https://app.example", json_response=True
    )
    with TestClient(mcp.asgi_app()) as client:
        assert client.post("/mcp", content=INITIALIZE, headers=JSON | headers).status_code == status


def test_the_app_can_be_mounted_and_enters_its_lifespan_once(home):
    entered = []

    @asynccontextmanager
    async def lifespan(server):
        entered.append(server.name)
        yield

    inner = FastMCP("inner", lifespan=lifespan, json_response=True).asgi_app()
    outer = Starlette(routes=[Mount("/tools", inner)], lifespan=inner.router.lifespan_context)
    with TestClient(outer, base_url="http://localhost") as client:
        assert (
            client.post("/tools/mcp", content=INITIALIZE, headers=JSON).json()["result"]["serverInfo"]["name"]
            == "inner"
        )
        assert client.get("/tools/readyz", headers={"Host": "192.0.2.1:80"}).json() == {"status": "ok"}
    assert entered == ["inner"]
    assert list(home.iterdir()) == []


def test_calls_past_the_rate_are_refused_with_a_time_to_wait():
    with TestClient(
        FastMCP("slow", max_calls_per_minute=3).asgi_app(), base_url="http://localhost"
    ) as client:
        responses = [client.post("/mcp", content=INITIALIZE, headers=JSON) for _ in range(4)]
        assert client.get("/healthz").status_code == 200
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert 1 <= int(responses[3].headers["Retry-After"]) <= 20
    assert "--max-calls-per-minute" in responses[3].json()["error"]["message"]


def start_and_fail(**env):
    done = subprocess.run(
        DESK, env=os.environ | {"ASKBACK_TRANSPORT": "sse"} | env, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    return line


def test_a_port_in_use_is_one_line(site):
    assert f"{site.http.port}: the port is already in use" in start_and_fail(ASKBACK_PORT=str(site.http.port))


def test_a_public_address_needs_sign_in():
    assert "--allow-anonymous" in start_and_fail(ASKBACK_HOST="0.0.0.0")


def test_metrics_json_logs_and_an_orderly_stop(new_site):
    site = new_site(ASKBACK_LOG_FORMAT="json")
    server = site.http
    declined = site.host("http", MODERN).ask("act", {"tag": "declined"})
    declined.question()
    declined.answer(DECLINE).result()
    pushed = [
        site.connect(kind, server.port).ask("act", {"tag": "open"}) for kind in (SseHost, StreamableHost)
    ]
    for call in pushed:
        call.question()

    metrics = fetch(f"{server.url}/metrics").text.splitlines()
    assert {
        "askback_open_questions 2.0",
        'askback_calls_total{reply="input_required",tool="act"} 1.0',
        'askback_calls_total{reply="ok",tool="act"} 1.0',
        'askback_questions_total{outcome="decline",route="round_trip"} 1.0',
        'askback_answer_seconds_count{route="round_trip"} 1.0',
    } <= set(metrics)

    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(30) == 0
    assert [text(call.result()) for call in pushed] == ["not done: withdrawn"] * 2
    assert site.events("open").count("finally") == 2
    assert {json.loads(line)["level"] for line in server.log.splitlines()} == {"INFO"}
