import shutil
import zoneinfo
from datetime import UTC, datetime

import pytest
import tzdata

from askback_time.zones import files


@pytest.fixture
def system_files(tmp_path):
    """Make a system folder of some version, in which Tokyo has Kolkata's rules."""

    def forget():
        files.source.cache_clear()
        files.load.cache_clear()

    def make(version):
        (tmp_path / "Asia").mkdir()
        shutil.copy(files.path_of("Asia/Kolkata"), tmp_path / "Asia/Tokyo")
        (tmp_path / "+VERSION").write_text(version)
        zoneinfo.reset_tzpath([tmp_path])
        forget()

    yield make
    zoneinfo.reset_tzpath()
    forget()


def noon_utc(key):
    return datetime(2027, 1, 15, 12, tzinfo=UTC).astimezone(files.load(key)).isoformat()[11:]


def test_newer_system_files_win_and_the_package_fills_their_gaps(system_files):
    system_files("2999a")
    assert files.source()[:2] == ("2999a", "system files")
    assert noon_utc("Asia/Tokyo") == "17:30:00+05:30"
    assert noon_utc("Asia/Seoul") == "21:00:00+09:00"


@pytest.mark.parametrize("version", ["2020a", tzdata.IANA_VERSION, "unknown"])
def test_other_system_files_lose_to_the_package(system_files, version):
    system_files(version)
    assert files.source().origin == "tzdata package"
    assert noon_utc("Asia/Tokyo") == "21:00:00+09:00"


def test_the_rule_changes_of_2026_are_known():
    assert noon_utc("America/Vancouver") == "05:00:00-07:00"
    assert noon_utc("Africa/Casablanca") == "12:00:00+00:00"
