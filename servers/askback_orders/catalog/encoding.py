"""From the bytes of a text file to its characters."""

import codecs
import re
import unicodedata
from collections.abc import Callable
from itertools import islice

from askback_orders.errors import BadRows, Problem, Refusal
from askback_orders.text import quoted

# UTF-32 comes first, since its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
    ("\ufeff".encode("gb18030"), "gb18030"),
)
# A stretch of non-ASCII characters, with the ASCII letters that touch it.
_STRETCH = re.compile(r"([A-Za-z]{0,20})([^\x00-\x7f]+)(?=([A-Za-z]{0,20}))")
_WESTERN_PUNCTUATION = "\xa0«»‘’“”„–—…€£®™°"
# What a stretch looks like in text that is truly UTF-8: Latin-1, a word in one alphabet, or wider characters.
_WRITING = re.compile(
    "[\x80-\xff]+|[\u0386-\u03ce]+|[\u0400-\u04ff]{2,}|[\u0531-\u0587]{2,}|[\u05d0-\u05ea]{2,}"
    "|[\u0600-\u06ff]{2,}|.*[^\x00-\u07ff].*"
)
_PART_OF_A_LATIN_WORD = re.compile("[\x80-\u0259\u02bb\u02bc\u0300-\u036f]+")
_SAMPLE_STRETCHES = 2000
_CONVINCING = 0.7
_BEYOND_CHANCE = 0.9
_CLEAR_LEAD = 0.25


def decode(data: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    encoding = encoding or _marked(data) or _wide(data) or _narrow(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeDecodeError as error:
        raise BadRows([_damage(data, encoding, error)]) from None
    except (LookupError, UnicodeError):
        raise Refusal(
            f"{quoted(encoding)} is not a text encoding. Try utf-8, utf-16, gb18030 or windows-1252."
        ) from None


def _damage(data: bytes, encoding: str, error: UnicodeDecodeError) -> Problem:
    row = 1 + len(re.findall(r"\r\n?|\n", data[: error.start].decode(encoding, "replace")))
    if error.end == len(data):
        return Problem(row, None, "the file is cut short in the middle of a character; save it again")
    found = data[error.start : error.end].hex(" ")
    return Problem(row, None, f"the bytes {found} are not {encoding}; retype the row, or pass --encoding")


def _marked(data: bytes) -> str | None:
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)


def _wide(data: bytes) -> str | None:
    """UTF-16 with no mark shows in its digits and separators, whose every other byte is zero."""
    even, odd = data[0:2000:2].count(0), data[1:2000:2].count(0)
    if max(even, odd) <= len(data[:2000]) / 8 or min(even, odd) > max(even, odd) / 3:
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _narrow(data: bytes) -> str:
    as_utf8 = data.decode("utf-8", "replace")
    bad = as_utf8.count("\ufffd") - data.count("\ufffd".encode())
    good = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - bad
    # Other encodings seldom form valid UTF-8 by chance, so a few bad bytes among good ones are damage.
    could_be_utf8 = good >= 2 * bad
    if could_be_utf8 and (not good or _has_writing(as_utf8.replace("\ufffd", " "))):
        return "utf-8"
    chinese = _score(_attempt(data, "gb18030"), _as_chinese)
    if could_be_utf8:
        return "gb18030" if chinese >= _BEYOND_CHANCE else "utf-8"
    western = _score(_attempt(data, "windows-1252"), _as_western)
    if max(chinese, western) >= _CONVINCING and abs(chinese - western) >= _CLEAR_LEAD:
        if western > chinese:
            return "windows-1252"
        # Big5 also decodes as GB18030, into rarer characters.
        if chinese >= _score(_attempt(data, "big5"), _as_chinese):
            return "gb18030"
    raise Refusal(_doubt(data))


def _has_writing(text: str) -> bool:
    """A few words of GB18030 can be valid UTF-8 by chance, but then they read like "ƤЬ" (for 皮鞋)."""
    return any(
        _WRITING.fullmatch(stretch) or ((before or after) and _PART_OF_A_LATIN_WORD.fullmatch(stretch))
        for before, stretch, after in map(re.Match.groups, _STRETCH.finditer(text))
    )


def _attempt(data: bytes, encoding: str) -> str:
    """The text, or "" if it is not in this encoding. A last half character is left for `decode` to report."""
    try:
        return codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeDecodeError:
        return ""


def _score(text: str, rate: Callable[[str, str, str], float]) -> float:
    """From 0 to 1: how natural the non-ASCII stretches are, each weighed by its length."""
    found = [match.groups() for match in islice(_STRETCH.finditer(text), _SAMPLE_STRETCHES)]
    size = sum(len(stretch) for _, stretch, _ in found)
    return sum(rate(before, stretch, after) * len(stretch) for before, stretch, after in found) / (size or 1)


def _as_chinese(before: str, stretch: str, after: str) -> float:
    if len(stretch) == 1 and _is_ideograph(stretch) and (before or after):
        # "T恤" is a word, but an accent and the letter after it also decode as one ideograph.
        inside_word = before and after[:1].islower()
        return 0.0 if inside_word or not stretch.encode("gb2312", "ignore") else _commonness(stretch)
    return sum(map(_commonness, stretch)) / len(stretch)


def _is_ideograph(char: str) -> bool:
    return "\u4e00" <= char <= "\u9fff"


def _commonness(char: str) -> float:
    if not _is_ideograph(char):
        return float(unicodedata.category(char) not in ("Co", "Cn", "Cc"))
    # Both character sets put their everyday characters first.
    simplified, traditional = char.encode("gb2312", "ignore"), char.encode("big5", "ignore")
    if b"" < simplified < b"\xd8" or b"" < traditional < b"\xc7":
        return 1.0
    return 0.6 if simplified else 0.3


def _as_western(before: str, stretch: str, after: str) -> float:
    letters = stretch.strip(_WESTERN_PUNCTUATION)
    if len(stretch) == 1 or not letters:
        return 1.0
    word = before + letters + after
    if len(letters) > 3 or not word.isalpha() or not (word[1:].islower() or word.isupper()):
        return 0.0
    return 1.0 if len(before + after) >= len(letters) else 0.75


def _doubt(data: bytes) -> str:
    row, line = next((row, line) for row, line in enumerate(data.splitlines(), 1) if not line.isascii())
    readings = " and ".join(
        f"{quoted(line.decode(encoding, 'replace'))} in {encoding}"
        for encoding in ("gb18030", "windows-1252")
    )
    return (
        f"The file is not UTF-8, and its encoding is unclear: row {row} reads {readings}. "
        "Pass --encoding with the right one (or big5, shift_jis, windows-1251, ...), or save it as CSV UTF-8."
    )
