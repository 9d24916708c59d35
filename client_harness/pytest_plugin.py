"""The pytest plugin: one fixture, and no hooks or options. Until a test asks for it, nothing else loads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from client_harness.testing import Harness


@pytest.fixture
def mcp_harness() -> Iterator[Harness]:
    """Connects to MCP servers, in this process or another, and scripts the answers to their questions."""
    from client_harness.testing import Harness

    with Harness() as harness:
        yield harness
