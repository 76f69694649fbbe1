import codecs

import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.host.user_files import read_text

# Short texts and symbols are what a statistical detector gets wrong.
WESTERN = ["", "a", "é", "€", "½", "£5", "café", "# ½\ninput = 1\n", "task,score\n€,2.5\n"]
OTHER = ["π≈3", "模型", "😀", "задача,1\n" * 1000, "# coding: cp1252\né"]


@pytest.fixture
def read(tmp_path):
    def read(data, **options):
        (tmp_path / "file").write_bytes(data)
        return read_text(tmp_path / "file", **options)

    return read


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize("text", WESTERN + OTHER, ids=lambda text: text[:10])
def test_unicode_reads_the_same_however_it_was_saved(read, text, exported):
    for saved in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r")):
        forms = [saved.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")]
        for data in (*forms, codecs.BOM_UTF16_BE + saved.encode("utf-16-be")):
            assert read(data, exported=exported) == text


@pytest.mark.parametrize("text", WESTERN)
def test_an_exported_file_may_be_in_windows_1252(read, text):
    assert read(text.encode("cp1252"), exported=True) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_an_exported_file_in_utf_16_needs_no_byte_order_mark(read, encoding):
    assert read("a,b\n1,€\n".encode(encoding), exported=True) == "a,b\n1,€\n"


def test_exported_files_that_were_joined_read_as_one(read):
    assert read("a\n".encode("utf-8-sig") * 2 + b"\x1a", exported=True) == "a\na\n"


@pytest.mark.parametrize(
    ("data", "exported", "cause"),
    [
        ("a\nb\nжд".encode("cp1251"), False, "line 3, is not UTF-8"),
        (bytes(range(256)), True, "is not plain text"),
        ("a,b".encode("utf-16-le"), False, "is not plain text.*no byte order mark"),
        (b"\x7fELF\0\0", False, "is not plain text"),
        (b"PK\x03\x04", True, "is a workbook"),
    ],
    ids=["code page", "binary", "no byte order mark", "program", "workbook"],
)
def test_a_file_that_is_not_text_is_refused_with_the_cause(read, data, exported, cause):
    with pytest.raises(BadInput, match=cause):
        read(data, exported=exported)
