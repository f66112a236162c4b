import pytest

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.files import read_text

TEXT = "a café table\nand a chair\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_and_line_ending_reads_alike(tmp_path, encoding, newline):
    path = tmp_path / "file"
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path, 1000) == TEXT


def test_the_size_limit_is_exact(tmp_path):
    path = tmp_path / "file"
    path.write_text("12345")
    assert read_text(path, 5) == "12345"
    with pytest.raises(InputError, match="limit of 4 bytes"):
        read_text(path, 4)


def test_what_is_not_a_text_file_is_refused(tmp_path):
    (tmp_path / "picture").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    for name, cause in [("picture", "not a text file"), ("absent", "no such file"), ("", "folder")]:
        with pytest.raises(InputError, match=cause):
            read_text(tmp_path / name, 1000)


@pytest.mark.parametrize("odd", ["秤拌浮掺", "\u22121.5", "ñ", "Ã©é", "5 m\u00b2", "😀", "диван"])
@pytest.mark.parametrize("rows", [1, 3, 500])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, odd, rows):
    text = "id,label,x\n" + "1,chair,0.5\n" * (rows - 1) + f"2,{odd},1\n"
    (tmp_path / "file").write_text(text, "utf-8")
    assert read_text(tmp_path / "file", 10**6) == text
