import pytest

from client_harness import HarnessError
from client_harness.scenarios.documents import read_documents


def read(tmp_path, content):
    (tmp_path / "s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return [document.data for document in read_documents(tmp_path / "s.yaml")]


@pytest.mark.parametrize(
    "word", ["no", "Yes", "off", "15:30", "007", "0x1F", "1_000", "1e3", "2025-06-18", ".inf"]
)
def test_a_word_that_json_would_not_convert_stays_text(tmp_path, word):
    assert read(tmp_path, f"{word}: {word}") == [{word: word}]


def test_json_values_keep_their_type(tmp_path):
    [values] = read(tmp_path, '[true, False, null, ~, -3, 1.5, "true", \'3\', "\\ud83d\\ude00"]')
    assert values == [True, False, None, None, -3, 1.5, "true", "3", "😀"]
    assert [type(value) for value in values[:6]] == [bool, bool, type(None), type(None), int, float]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_editors_save_them(tmp_path, encoding):
    assert read(tmp_path, "---\r\na: 茶\r\n---\r\n---\r\nb: 1".encode(encoding)) == [{"a": "茶"}, {"b": 1}]


def test_anchors_and_merges_work(tmp_path):
    assert read(tmp_path, "a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")[0]["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("a: 1\nb: 2\na: 3", "s.yaml:3: the key 'a' is given twice"),
        ("a:\n\t- b", "s.yaml:2: not valid YAML.*spaces, not tabs"),
        ("a: 1\nb: {id: ${id}}", "s.yaml:2: .*put quotes around a variable"),
        ("a:\u00a0b\nc: ${d}", "s.yaml:2: .*no-break or full-width space"),
        ("a: !!python/name:os.system ''", "s.yaml:1: the tag"),
        ("a: 1\nb: 茶".encode("gbk"), "s.yaml:2: this is not UTF-8"),
        ("a: 1\nb: \x01", "s.yaml:2: .*U\\+0001"),
        ("a: &a [*a]", "Check its aliases"),
        pytest.param("[" * 600 + "]" * 600, "nested too deeply", id="deep"),
        pytest.param("#" * 1_100_000, "larger than 1 MiB", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, content, problem):
    with pytest.raises(HarnessError, match=problem):
        read(tmp_path, content)
