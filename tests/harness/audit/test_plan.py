import json
import sys

import pytest

from client_harness.audit import bench
from tests.harness.servers import YES, careful, desk, plain
from tests.support.processes import http_server

HANGS, CAPABILITY, FORMS = "hangs", "asks without the capability", "non-portable forms"
ERA, CONSENT, REPLAY = "fails in one era", "acts without consent", "acts again on replay"


@pytest.fixture(autouse=True)
def _brief_pauses(monkeypatch):
    """These servers act before they reply, so there is little to wait for."""
    monkeypatch.setattr(bench, "PAUSES", bench.Pauses(idle=0.02, settle=0.02, effect=0.1, unanswered=0.05))


def found(report):
    return {finding.check: finding for finding in report.findings}


def statuses(report):
    return {check.name: check.status for check in report.checks}


@pytest.fixture
def audit_plain(mcp_harness):
    return lambda *faults, observe="payments", **options: mcp_harness.audit(
        plain(*faults), "pay", answers=[YES], observe=observe, timeout=options.get("timeout", 30)
    )


@pytest.fixture
def lasting_payments(monkeypatch, tmp_path):
    monkeypatch.setenv("PAYMENTS", str(tmp_path / "paid"))


@pytest.mark.parametrize("flags", [[], ["--stateless"]], ids=["sessions", "stateless"])
def test_the_order_server_passes_over_http(cli, tmp_path, flags):
    command = [
        sys.executable,
        "-m",
        "mcp_server_orders",
        "--demo",
        "--database",
        tmp_path / "orders.db",
        *flags,
    ]
    items = '{"items": [{"sku": "TEA-001", "quantity": 1}]}'
    with http_server(command) as server:
        words = ["audit", f"{server.url}/mcp", "create_order", items, "--answer", json.dumps(YES)]
        done = cli(*words, "--observe", "list_orders", "--timeout", 30)
    assert done.exit_code == 0, done.output
    assert done.stdout.startswith("This audit really calls create_order")
    assert f"{REPLAY}         passed" in done.stdout
    assert flags or done.stdout.endswith("\nNo findings.\n"), done.output


def test_an_askback_server_passes_every_check(mcp_harness):
    report = mcp_harness.audit(careful.build(), "pay", answers=[YES], observe="payments", timeout=30)
    assert set(statuses(report).values()) == {"passed"}, report


def test_the_sdks_elicit(mcp_harness):
    report = mcp_harness.audit(
        desk.build(), "book_pushed", {"room": "A"}, answers=[YES], observe="list_bookings", timeout=2
    )
    assert set(found(report)) == {HANGS, CAPABILITY, FORMS, ERA}, report
    assert "cline@2024-11-05" in found(report)[HANGS].profiles
    assert "'title'" in found(report)[FORMS].causes[0]
    assert "in 2026-07-28 it asked nothing" in found(report)[ERA].causes[0]


def test_the_sdks_resolve_with_two_questions_over_http(mcp_harness, desk_url):
    answers = [{"name": "Ann"}, YES]
    report = mcp_harness.audit(
        desk_url, "book", {"room": "A"}, answers=answers, observe="list_bookings", timeout=30
    )
    assert set(found(report)) == {FORMS, REPLAY}, report
    assert len(found(report)[REPLAY].causes) == 2
    assert statuses(report)[CONSENT] == "passed"
    assert "auto-decline (question 2)" in [row.profile for row in report.rows]


def test_a_question_that_was_never_refused_is_not_called_checked(mcp_harness):
    answers = [{"name": "Ann", **YES}]
    report = mcp_harness.audit(desk.build(), "book", {"room": "A"}, answers=answers, observe="list_bookings")
    assert statuses(report)[CONSENT] == "partly checked"
    assert "Question 2 was never refused" in str(report)


def test_a_resolver_that_asks_for_ever_fails_in_one_era(mcp_harness):
    report = mcp_harness.audit(desk.build(), "book_forever", answers=[YES], timeout=30)
    assert "still asking" in found(report)[ERA].causes[0], report


@pytest.mark.parametrize(
    ("fault", "check", "where"),
    [
        ("lax", CONSENT, ["answer false@2025-11-25", "empty-accept@2025-11-25"]),
        ("pays-on-cancel", CONSENT, ["cancel@2025-11-25"]),
        ("pays-late", CONSENT, ["late-answer@2025-11-25"]),
        ("pays-on-exit", CONSENT, ["disconnect@2025-11-25"]),
        ("pays-unasked", CONSENT, ["cline@2024-11-05", "2025-03-26", "claude-desktop@2025-11-25"]),
        ("pays-twice", REPLAY, ["replay@2025-11-25"]),
        ("titled-form", FORMS, ["2025-11-25", "vscode@2025-11-25", "codex@2025-06-18", "2025-06-18"]),
    ],
)
@pytest.mark.usefixtures("lasting_payments")
def test_one_fault_gives_one_finding(audit_plain, fault, check, where):
    report = audit_plain(fault)
    assert [(finding.check, finding.profiles) for finding in report.findings] == [(check, where)], report


def test_a_form_that_the_sdk_cannot_read_is_still_judged(audit_plain):
    assert "Field 'address'" in found(audit_plain("nested-form"))[FORMS].causes[0]


def test_a_crash_is_a_finding_and_the_audit_goes_on(audit_plain):
    report = audit_plain("dies-on-decline", "brittle")
    assert list(found(report)) == ["crashes"], report
    assert "KeyError" in found(report)["crashes"].causes[0]
    assert statuses(report)[REPLAY] == "passed"


def test_silence_is_a_hang(audit_plain):
    assert "neither returned nor asked" in " ".join(found(audit_plain("silent", timeout=0.7))[HANGS].causes)


def test_a_clear_refusal_passes_with_a_note_and_memory_does_not_show_a_disconnect(audit_plain):
    report = audit_plain()
    assert report.findings == []
    assert "This host cannot ask you" in report.notes[0]
    assert [row.profile for row in report.rows if row.effect == "not checked"] == ["disconnect"]
    assert statuses(report)[CONSENT] == statuses(report)[ERA] == "partly checked"


@pytest.mark.parametrize("observe", [None, "constant"])
def test_with_no_observer_or_a_blind_one_effects_are_not_checked(audit_plain, observe):
    report = audit_plain("lax", "pays-twice", observe=observe)
    assert statuses(report)[CONSENT] == statuses(report)[REPLAY] == "not checked", report


@pytest.mark.usefixtures("lasting_payments")
def test_a_tool_that_can_act_only_once_is_not_blamed_for_it(audit_plain):
    report = audit_plain("one-shot")
    assert report.findings == [], report
    assert statuses(report)[FORMS] == "partly checked"


def test_a_clock_in_the_observer_is_no_effect(audit_plain, monkeypatch):
    monkeypatch.setattr(bench, "PAUSES", bench.Pauses(settle=0.02, unanswered=1.2))
    report = audit_plain("clock")
    assert report.findings == [], report
    assert statuses(report)[REPLAY] == "passed"


def test_a_tool_that_never_asks_passes_nothing_but_hangs(cli):
    done = cli("audit", plain(), "constant", "--answer", json.dumps(YES), "--json")
    report = json.loads(done.stdout)
    assert done.exit_code == 1
    assert [finding["check"] for finding in report["findings"]] == ["never completes"]
    assert [check["name"] for check in report["checks"] if check["status"] == "passed"] == [HANGS]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ([plain(), "pay"], "needs the answer"),
        ([plain(), "pey", "--answer", "accept"], "Did you mean pay?"),
        ([plain(), "pay", "--answer", "accept", "--observe", "payment"], "Did you mean payments?"),
        ([plain("dies"), "pay", "--answer", "accept"], "No licence"),
    ],
)
def test_bad_usage_exits_2(cli, words, problem):
    done = cli("audit", *words)
    assert done.exit_code == 2
    assert problem in done.stderr
