"""Currencies as people write them: a code in any case, a symbol or a name."""

from functools import cache, lru_cache

from babel.numbers import list_currencies

from askback_orders.text import fold

_DOLLARS = "USD AUD CAD NZD SGD HKD TWD MXN ARS CLP COP BRL UYU DOP CUP JMD TTD BBD BSD BZD XCD FJD NAD BND"
_SIGNS = {
    "$": _DOLLARS,
    "£": "GBP EGP GIP FKP SHP",
    "¥": "CNY CNH JPY",
    "元 块": "CNY CNH TWD HKD MOP",
    "kr kr.": "SEK NOK DKK ISK",
    "fr fr. sfr": "CHF",
    "€ euro euros 欧元": "EUR",
    "us$ 美元 美金": "USD",
    "rmb cn¥ 人民币 人民幣": "CNY",
    "円 日元 yen jp¥": "JPY",
    "hk$ 港币 港元": "HKD",
    "nt$ 新台币": "TWD",
    "英镑": "GBP",
    "a$ au$": "AUD",
    "c$ ca$": "CAD",
    "nz$": "NZD",
    "s$": "SGD",
    "r$": "BRL",
    "₩ 원 韩元": "KRW",
    "₹": "INR",
    "₽": "RUB",
    "₺": "TRY",
    "₫": "VND",
    "₪": "ILS",
    "₱": "PHP",
    "฿": "THB",
    "zł": "PLN",
    "kč": "CZK",
}


@cache
def _meanings() -> dict[str, tuple[str, ...]]:
    codes = {code.lower(): (code,) for code in list_currencies()}
    signs = {fold(sign): tuple(meant.split()) for group, meant in _SIGNS.items() for sign in group.split()}
    return codes | signs


@lru_cache(maxsize=512)
def meanings(written: str) -> tuple[str, ...]:
    """The ISO 4217 codes that `written` can stand for: none, one, or several as for "$"."""
    return _meanings().get(fold(written), ())
