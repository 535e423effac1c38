import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.support.errors import InputError
from compiler.support.text import decode_text

# Letter statistics misjudge or refuse each of these in some encoding.
SHORT_TEXTS = ["a: 5 \u00b5s\n", "a: 5 \u00d7\n", "a: 5 \u20ac\n", "a: 5 \u00b15 \u00b0C\n\n", "\u00e9 ", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", SHORT_TEXTS)
def test_a_short_file_is_read_as_it_was_written(text, encoding):
    assert decode_text(text.encode(encoding), "file") == text


@given(st.text(st.characters(categories=["L", "N", "P", "S"])), st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]))
def test_unicode_is_never_taken_for_windows_1252(text, encoding):
    mark = "" if encoding == "utf-8" else "\ufeff"
    assert decode_text((mark + text).encode(encoding), "file") == text


def test_a_comment_does_not_choose_the_encoding():
    text = "# coding: cp1252\na: 5 \u00b5s\n"
    assert decode_text(text.encode(), "file") == text


def test_line_ends_and_blanks_become_plain_and_nothing_else_changes():
    assert decode_text("```\r\n1\u00a0ms\r```\n".encode(), "file") == "```\n1 ms\n```\n"


@pytest.mark.parametrize("data", [b"a: \x81", b"\x1c\0\0\0TFL3", "a: 1".encode("utf-16-le"), "a: 1".encode("utf-32")])
def test_other_bytes_are_refused(data):
    with pytest.raises(InputError, match="save it as UTF-8"):
        decode_text(data, "file")
