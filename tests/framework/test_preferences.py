import pytest

from tests.support.processes import eventually


def heard(host, method):
    return [note["params"] for note in host.notifications if note["method"] == f"notifications/{method}"]


@pytest.fixture
def host(site):
    return site.host("sse")


def test_log_messages_below_the_hosts_level_are_not_sent(host):
    host.call("chatter")
    host.result(host.start("logging/setLevel", {"level": "warning"}))
    host.call("chatter")
    assert [params["level"] for params in heard(host, "message")] == ["info", "error", "error"]


def test_a_host_hears_of_updates_while_it_is_subscribed(host):
    for method, uri in (
        ("subscribe", "secret://a"),
        ("subscribe", "secret://b"),
        ("unsubscribe", "secret://a"),
    ):
        host.result(host.start(f"resources/{method}", {"uri": uri}))
    for name in "acb":
        host.call("update", {"uri": f"secret://{name}"})
    assert eventually(lambda: heard(host, "resources/updated")) == [{"uri": "secret://b"}]
