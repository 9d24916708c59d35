import pytest

from client_harness import MCPClient
from tests.harness.chat import stand_in


@pytest.fixture(params=["anthropic", "openai"])
def model(request, monkeypatch):
    """The stand-in for each API in turn, with its key in the environment."""
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", stand_in.KEY)
    with stand_in.serving(request.param) as server:
        yield server


@pytest.fixture
def events():
    return []


@pytest.fixture
def client_of(model, events):
    def make(**options):
        usual = {"provider": model.provider, "base_url": model.url, "auto_approve": True}
        return MCPClient(on_event=lambda *event: events.append(event), **usual | options)

    return make
