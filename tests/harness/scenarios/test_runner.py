import json
import socket
from xml.etree import ElementTree

import pytest

from tests.harness.servers import HERE, plain

EXAMPLES = HERE.parents[2] / "examples/scenarios"


@pytest.fixture
def run(cli, tmp_path):
    def run(text, *flags, target=None):
        (tmp_path / "s.yaml").write_text(f"target: {json.dumps(target or plain())}\n{text}", encoding="utf-8")
        return cli("test", tmp_path / "s.yaml", *flags)

    return run


def test_each_cell_gets_a_fresh_server_and_saved_values_travel(run):
    done = run("""
profiles: [2025-06-18, vscode]
env: {GREETING: "hello ${profile}"}
steps:
  - {tool: pay, questions: [{message: {$matches: 'Pay \\d+'}, field: confirm, answer: {confirm: true}}]}
  - {tool: payments, expect: {text: 1 payments}, save: {count: {$matches: '(\\d+) '}}}
  - {tool: say, arguments: {text: '{"n": [${count}]}'}, save: {n: "n[0]"}}
  - {tool: say, arguments: {text: '{"m": 1}'}, expect: {data: {m: "${n}"}}}
  - {tool: variable, arguments: {name: GREETING}, expect: {text: "hello ${profile}"}}
  - {tool: nothing, expect: {error: true, data: {code: -32602}}}
""")
    assert done.exit_code == 0, done.output
    assert done.stdout.endswith("2 passed\n")


@pytest.mark.parametrize(
    ("step", "lines"),
    [
        ("{tool: pay}", ['+ "Pay 12.50?" (fields: confirm)', "Not paid: cancel"]),
        (
            "{tool: constant, questions: [{answer: decline, field: a}]}",
            ["- decline for a form with the field a"],
        ),
        ("{tool: hang, timeout: 0.2}", ["hang: hang did not return within 0.2 s"]),
        ("{tool: hang, timeout: 0.2, expect: {error: true, abandoned: true}}", ["hang: "]),
        ("{tool: fail}", ["error: expected false, got true"]),
        ("{tool: constant, expect: {error: true}}", ["error: expected true, got false"]),
        ("{tool: constant, expect: {abandoned: true}}", ["abandoned: expected"]),
        ("{tool: constant, expect: {text: Paid}}", ['text: expected it to contain "Paid", got "Nothing"']),
        ("{tool: constant, expect: {data: {a: 1}}}", ['data: expected {"a": 1}, got null']),
        ("{tool: constant, save: {a: order.id}}", ['save a: the result\'s data has nothing at "order.id"']),
        ("{tool: crash, expect: {error: true}}", ["The disk is on fire"]),
    ],
)
def test_a_failure_names_the_step_and_the_difference(run, step, lines):
    done = run(f"steps:\n  - tool: constant\n  - {step}\n")
    assert done.exit_code == 1
    assert "s.yaml:4: step 2, " in done.stdout
    for line in lines:
        assert line in done.stdout


def test_after_a_disconnect_the_next_step_reconnects(run):
    done = run("""
profiles: [disconnect]
env: {PAYMENTS: "${scratch}/paid"}
steps:
  - {tool: pay, questions: [{answer: {confirm: true}}], expect: {abandoned: true}}
  - {tool: payments, expect: {text: 0 payments}}
""")
    assert done.exit_code == 0, done.output


def test_the_users_database_and_webhook_are_not_inherited(run, monkeypatch):
    monkeypatch.setenv("ASKBACK_DATABASE", "real.db")
    monkeypatch.setenv("ASKBACK_WEBHOOK", "https://shop.example/orders")
    done = run("""
steps:
  - {tool: variable, arguments: {name: ASKBACK_DATABASE}, expect: {text: "${scratch}"}}
  - {tool: variable, arguments: {name: ASKBACK_WEBHOOK}, expect: {text: {$matches: ^$}}}
""")
    assert done.exit_code == 0, done.output


def test_a_server_that_does_not_come_up_is_an_error(run):
    done = run("transports: [sse]\nsteps: [{tool: pay}]", target=plain("dies"))
    assert done.exit_code == 2
    assert "ended before it listened" in done.stdout
    assert "No licence" in done.stdout


def test_a_port_that_is_taken_is_left_alone(run):
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}/sse"
        done = run(
            f"start: {{sse: {{command: a b, url: '{url}'}}}}\nsteps: [{{tool: pay}}]", "--transport", "sse"
        )
    assert done.exit_code == 2
    assert "Another server already listens" in done.stdout


def test_junit_and_json_report_each_run(run, tmp_path):
    steps = 'steps: [{tool: pay, questions: [{answer: {confirm: true}}], expect: {text: "Paid"}}]'
    profiles = "profiles: [codex, auto-decline, 2026-07-28]"
    done = run(f'name: "<付款\\e>"\n{profiles}\n{steps}', "--junit", tmp_path / "out/junit.xml", "--json")
    assert [each["status"] for each in json.loads(done.stdout)] == ["passed", "failed", "error"]
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [root.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert root.find(".//testcase").get("name") == "<付款\\x1b> [codex]"
    assert "Not paid: decline" in root.find(".//failure").text


def test_a_recording_replays_though_times_and_ids_differ(cli, desk_url, tmp_path, monkeypatch):
    path = tmp_path / "recorded.yaml"
    odd = {"value": ["no", "15:30", "007", "1.5", "", "${x}", "null", "a\nb", 1.5, 1e-7, True, None]}
    cli("call", desk_url, "echo", json.dumps(odd), "--record", path, "--token", "hunter22")
    cli("call", desk_url, "list_bookings", "--record", path)
    answers = ["--answer", '{"name": "李雷"}', "--answer", '{"confirm": false}']
    cli("call", desk_url, "book", '{"room": "A"}', *answers, "--as", "2025-06-18", "--record", path)
    assert "hunter22" not in path.read_text(encoding="utf-8")
    assert "MCP_AUTHORIZATION, which is not set" in cli("test", path).stdout
    monkeypatch.setenv("MCP_AUTHORIZATION", "Bearer hunter22")
    done = cli("test", path)
    assert done.stdout.endswith("3 passed\n"), done.output


def test_a_recording_never_touches_a_file_that_is_no_scenario(cli, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert cli("call", plain(), "constant", "--record", tmp_path / "notes").exit_code == 2
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(("name", "transport"), [("orders.yaml", "streamable-http"), ("time.yaml", "sse")])
def test_the_examples_pass_in_one_cell(cli, name, transport):
    done = cli("test", EXAMPLES / name, "--transport", transport, "--as", "2026-07-28")
    assert done.exit_code == 0, done.output
