"""Reads YAML into JSON data, and remembers the line of each value.

Only what JSON would take for a boolean, a number or null becomes one. So `no`, `15:30`, `007` and
`2025-06-18` are text, where PyYAML's own rules make them false, 930, 7 and a date.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from client_harness.errors import HarnessError

Place: TypeAlias = tuple[str | int, ...]

LARGEST_FILE = 1024 * 1024
MOST_VALUES = 100_000
_DEEPEST = 100
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(?P<fraction>\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?)?")
_UNTAGGED = {f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq", "map")}


def plain_value(text: str) -> Any:
    """What an unquoted word stands for."""
    if text.lower() in _WORDS and text in (text.lower(), text.title(), text.upper()):
        return _WORDS[text.lower()]
    if number := _NUMBER.fullmatch(text):
        return float(text) if number["fraction"] else int(text)
    return text


@dataclass
class Document:
    """One YAML document of a file."""

    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    def where(self, place: Place) -> str:
        """`FILE:LINE` of the value at this place, or of the nearest one that holds it."""
        while place not in self.lines:
            place = place[:-1]
        return f"{self.path}:{self.lines[place]}"

    def error(self, place: Place, problem: str) -> HarnessError:
        return HarnessError(f"{self.where(place)}: {problem}")

    def build(self, node: yaml.Node, place: Place = ()) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(self.lines) > MOST_VALUES or len(place) > _DEEPEST:
            raise self.error(
                (), f"this holds over {MOST_VALUES} values or {_DEEPEST} levels. Check its aliases."
            )
        if node.tag not in _UNTAGGED:
            raise self.error(place, f"the tag {node.tag} is not supported. Write the value plainly.")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        assert isinstance(node, yaml.ScalarNode)
        # An escape such as "\ud83d\ude00", copied from JSON, arrives as two halves.
        text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return text if node.style else plain_value(text)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            at = f"{self.path}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise HarnessError(f"{at}: a key must be text. Put quotes around it.")
            if key.value in own:
                raise HarnessError(f"{at}: the key {key.value!r} is given twice. Remove one.")
            self.lines[*place, key.value] = key.start_mark.line + 1
            built = self.build(value, (*place, key.value))
            if key.value != "<<" or key.style:
                own[key.value] = built
                continue
            for source in built if isinstance(built, list) else [built]:
                if not isinstance(source, dict):
                    raise HarnessError(f"{at}: << merges mappings only.")
                merged = source | merged
        return merged | own


def read_documents(path: Path) -> list[Document]:
    """The documents of a file, without the empty ones."""
    text = _text_of(path)
    try:
        nodes = list(yaml.compose_all(text, Loader=yaml.BaseLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise HarnessError(f"{path}:{line + 1}: not valid YAML: {problem}.{_hint(text, line)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise HarnessError(
            f"{path}:{line}: YAML does not allow the character U+{error.character:04X}."
        ) from None
    except RecursionError:
        raise HarnessError(f"{path}: the values are nested too deeply.") from None
    documents = [Document(path) for _ in nodes]
    for document, node in zip(documents, nodes, strict=True):
        document.data = document.build(node)
    return [document for document in documents if document.data is not None]


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {error.strerror}.") from None
    if len(raw) > LARGEST_FILE:
        raise HarnessError(f"{path} is larger than {LARGEST_FILE >> 20} MiB, the limit. Split it.")
    try:
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise HarnessError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _hint(text: str, line: int) -> str:
    source = "".join(text.splitlines()[line : line + 1])
    if "\t" in source:
        return " Use spaces, not tabs."
    if re.search("[\u00a0\u3000]", "".join(text.splitlines()[max(line - 1, 0) : line + 1])):
        return " There is a no-break or full-width space here. Use a plain one."
    if "：" in source:
        return " A key ends with ': ', not with the full-width '：'."
    return ' Inside {...} or [...], put quotes around a variable: "${name}".' if "${" in source else ""
