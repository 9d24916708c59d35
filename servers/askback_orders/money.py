"""Amounts of money: whole minor units inside, decimal strings outside."""

from decimal import Decimal

MAX_PRICE = 10**15
MAX_TOTAL = 10**18

# ISO 4217 exponents other than 2. They give stored amounts their meaning, so they must never change;
# that is why they do not come from CLDR, whose digits follow custom from one release to the next.
_EXPONENTS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
_DECIMALS = {code: places for places, codes in _EXPONENTS.items() for code in codes.split()}


def decimals(currency: str) -> int:
    """How many digits follow the decimal point in this currency."""
    return _DECIMALS.get(currency, 2)


def to_minor(amount: Decimal, currency: str) -> int:
    """`amount` in minor units. Raises ValueError rather than round."""
    places = decimals(currency)
    numerator, denominator = amount.as_integer_ratio()
    minor, rest = divmod(numerator * 10**places, denominator)
    if rest:
        raise ValueError(f"has more decimals than {currency}, which has {places or 'none'}; round it")
    return int(minor)


def to_text(minor: int, currency: str) -> str:
    """The decimal string of an amount: 1250 is "12.50" in USD and "1250" in JPY."""
    places = decimals(currency)
    whole, fraction = divmod(minor, 10**places)
    return f"{whole}.{fraction:0{places}}" if places else str(whole)


def with_currency(minor: int, currency: str) -> str:
    return f"{to_text(minor, currency)} {currency}"
