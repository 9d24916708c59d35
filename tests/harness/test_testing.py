import os
import subprocess
import sys

import pytest

from client_harness import CheckFailed, UnexpectedQuestion
from tests.harness.servers import YES, careful, desk, plain


@pytest.mark.parametrize("version", ["2025-06-18", "2026-07-28"])
def test_an_askback_server_runs_in_process_on_scratch_data(mcp_harness, version, home):
    mcp = careful.build()
    server = mcp_harness.connect(mcp, profile=version)
    assert server.call("pay", answers=["decline"]).text == "Not paid"
    assert server.call("pay", answers=[YES]).text == "Paid"
    assert mcp.payments == [12.5]
    assert mcp_harness.database.exists()
    assert list(home.iterdir()) == []


def test_two_hosts_can_share_one_server_object(mcp_harness):
    mcp = careful.build()
    first, second = mcp_harness.connect(mcp), mcp_harness.connect(mcp, profile="cline")
    assert second.call("pay").text.startswith("Waiting for the user")
    assert "pay" in [tool.name for tool in first.tools()]


def test_a_subprocess_is_kept_from_the_users_database(mcp_harness, monkeypatch):
    monkeypatch.setenv("ASKBACK_DATABASE", "real.db")
    server = mcp_harness.connect(plain())
    assert server.call("variable", {"name": "ASKBACK_DATABASE"}).text == str(mcp_harness.database)


def test_a_question_without_an_answer_fails_the_test(mcp_harness):
    with pytest.raises(UnexpectedQuestion, match=r"Pay 12\.50"):
        mcp_harness.connect(plain()).call("pay")


def test_the_sdk_client_can_be_used(mcp_harness):
    hours = mcp_harness.connect(desk.build()).with_client(lambda client: client.read_resource("desk://hours"))
    assert hours.contents[0].text == "9 to 5"


def test_a_scenario_runs_against_a_server_object(mcp_harness, tmp_path):
    path = tmp_path / "pay.yaml"
    path.write_text("steps: [{tool: pay, questions: [{answer: {confirm: true}}], expect: {text: Paid}}]")
    mcp_harness.run_scenario(path, careful.build())
    with pytest.raises(CheckFailed, match='got "Not paid"'):
        mcp_harness.run_scenario(path, careful.build(), profiles=["auto-decline"])


def test_an_unrelated_run_loads_nothing_but_the_plugin(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    ours = [name for name in sys.modules if name.startswith(('client_harness', 'askback', 'mcp'))]\n"
        "    assert sorted(ours) == ['client_harness', 'client_harness.pytest_plugin']\n"
    )
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "askback", "-W", "error"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
