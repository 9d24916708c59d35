"""A miss must never be read as a pass. These need neither the suite nor Node."""

import json

import pytest

from tests.conformance.suite import read_verdict


def save(results, scenario, statuses):
    folder = results / f"{scenario}-2026-07-28T00-00-00-000Z"
    folder.mkdir()
    checks = [{"id": name, "status": status, "description": "why"} for name, status in statuses.items()]
    (folder / "checks.json").write_text(json.dumps(checks))


def test_a_scenario_passes_on_its_own_checks_alone(tmp_path):
    save(tmp_path, "tools", {"a": "SUCCESS", "b": "SKIPPED"})
    save(tmp_path, "tools-list", {"a": "FAILURE"})
    assert read_verdict(tmp_path, "tools").problems == []


@pytest.mark.parametrize("status", ["FAILURE", "WARNING"])
def test_a_failure_or_a_warning_is_a_miss(tmp_path, status):
    save(tmp_path, "ping", {"a": "SUCCESS", "b": status})
    assert read_verdict(tmp_path, "ping").problems == ["b: why"]


@pytest.mark.parametrize("scenario", ["skipped", "never-run"])
def test_a_scenario_that_checked_nothing_is_a_miss(tmp_path, scenario):
    save(tmp_path, "skipped", {"a": "SKIPPED", "wire-schema-valid": "SUCCESS"})
    assert read_verdict(tmp_path, scenario).problems == ["The scenario checked nothing."]
