"""Short names for zones: tzdata's abbreviations, and everyday ones that neither tzdata nor CLDR has."""

from datetime import UTC, datetime
from functools import cache

from askback_time.zones import cldr, files
from askback_time.zones.folding import fold

# A name that stands under one zone here means that zone, even if tzdata uses it elsewhere too (PST is
# also Manila's). A name that stands under two is ambiguous.
_EVERYDAY = {
    "UTC": "Z, UT, UTC0, Universal Time, Universal Coordinated Time, 世界时, 世界時, 世界协调时, "
    "世界協調時間, 世界标准时间, 世界標準時間, 国际标准时间, 零时区",
    "Etc/GMT": "格林尼治时间, 格林威治时间, 格林威治時間, 格林威治标准时间",
    "Etc/GMT+12": "AoE, Anywhere on Earth",
    "America/New_York": "ET, Eastern, East Coast, US East, 美东, 美東, 美国东部, 美國東部, 东部, 北美东部, "
    "美国东海岸, 美國東岸",
    "America/Chicago": "CT, CDT, Central, 美中, 美国中部, 美國中部, 中部",
    "America/Denver": "MT, Mountain, 美国山地, 美國山區, 美国山区, 山地",
    "America/Los_Angeles": "PT, PST, Pacific, West Coast, US West, 美西, 美国西部, 美國西部, "
    "美国西海岸, 美國西岸, 美国太平洋, 太平洋",
    "America/Mexico_City": "Central Time (Mexico), Central Mexico",
    "America/Anchorage": "AKT",
    "America/Halifax": "AST",
    "America/Sao_Paulo": "BRT",
    "America/Argentina/Buenos_Aires": "ART",
    "America/Bogota": "COT",
    "America/Lima": "PET",
    "America/Santiago": "CLT, CLST",
    "Europe/Paris": "MEZ, MESZ, Central Europe, 欧洲中部, 歐洲中部, 中欧, 中歐",
    "Europe/Istanbul": "TRT",
    "Asia/Riyadh": "AST",
    "Asia/Dubai": "GST",
    "Asia/Tehran": "IRST",
    "Asia/Kolkata": "Indian Standard Time",
    "Asia/Kathmandu": "NPT",
    "Asia/Yangon": "MMT",
    "Asia/Bangkok": "ICT",
    "Asia/Singapore": "SGT, SST",
    "Asia/Kuala_Lumpur": "MYT",
    "Asia/Manila": "PHT",
    "Asia/Shanghai": "BJT, 国内",
    "Asia/Taipei": "中原标准时间, 中原標準時間, 中国台北, 中國台北",
    "Australia/Sydney": "AET, Australia Eastern, 澳东, 澳東, 澳洲东部, 澳洲東部",
    "Pacific/Auckland": "NZT",
    "Pacific/Pago_Pago": "SST",
}


def abbreviations_in(key: str, year: int) -> set[str]:
    zone = files.load(key)
    return {datetime(year, month, 15, tzinfo=zone).tzname() or "" for month in (1, 7)}


@cache
def short_names() -> dict[str, list[str]]:
    """Each folded short name, and the zones that it can mean."""
    from_tzdata: dict[str, list[str]] = {}
    for key in files.current_keys():
        for abbreviation in abbreviations_in(key, datetime.now(UTC).year):
            if abbreviation.isalpha() and cldr.metazone_of(key):
                from_tzdata.setdefault(fold(abbreviation), []).append(cldr.main_zone(key))
    everyday: dict[str, list[str]] = {}
    for key, names in _EVERYDAY.items():
        for name in names.split(", "):
            everyday.setdefault(fold(name), []).append(key)
    return {name: list(dict.fromkeys(keys)) for name, keys in (from_tzdata | everyday).items()}
