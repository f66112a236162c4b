import pytest

from tests.prompts.situations import situation
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.prompts.render import Prompts
from xiao_hei_vln.prompts.templates import BUNDLED, MAX_BYTES


def test_a_file_replaces_its_own_prompt_and_changes_the_hash(tmp_path):
    (tmp_path / "count.md").write_text("Count twice, for $$5.")
    (tmp_path / "README.md").write_text("Our notes.")
    (tmp_path / "offline_count.md").write_text("$scene_graph $question")
    ours, bundled = Prompts(tmp_path), Prompts()
    assert ours.decision(situation(), []).system.endswith("Count twice, for $5.")
    find = situation("object_reference")
    assert ours.decision(find, []).system == bundled.decision(find, []).system
    assert ours.version != bundled.version


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_another_editors_spelling_has_the_same_hash(tmp_path, encoding):
    text = (BUNDLED / "decision.md").read_text() + "Café."
    (tmp_path / "decision.md").write_text(text, "utf-8")
    clean = Prompts(tmp_path).version
    (tmp_path / "decision.md").write_bytes(f"{text}\n\n".replace("\n", " \r\n").encode(encoding))
    assert Prompts(tmp_path).version == clean


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cuont.md", b"Count.", "Did you mean count.md"),
        ("count.txt", b"Count.", "Did you mean count.md"),
        ("count.j2", b"Count.", "holds no prompt file"),
        ("count.md", b"Count.\nIt costs $5.", r"count.md:2: .* Write \$\$"),
        ("count.md", b" \n", "is empty"),
        ("count.md", b"\x89PNG\r\n\x00\x00", "not a text file"),
        ("count.md", b"a" * (MAX_BYTES + 1), "larger than the limit"),
        ("decision.md", b"$question\n$evidense", r"decision.md:2: \$evidense is unknown"),
        ("decision.md", b"{question} $evidence", r"has no \$question"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        Prompts(tmp_path)


def test_a_missing_folder_stops_a_command_before_it_drives(cli, monkeypatch):
    monkeypatch.setenv("XIAO_HEI_PROMPT_DIR", "nowhere")
    status, _, error = cli("ask", "How many cups are there?")
    assert (status, error.strip()) == (2, "error: XIAO_HEI_PROMPT_DIR: nowhere is not a folder")
