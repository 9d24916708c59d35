import pytest


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder, where hosts look for a project's settings."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in ("CLAUDE_CONFIG_DIR", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def cline_file(home):
    path = home / ".cline/data/settings/cline_mcp_settings.json"
    path.parent.mkdir(parents=True)
    return path
