"""An episode with a model becomes a file that replays without one."""

import json

import pytest

from tests.graph.harness import COUNT
from tests.models.servers import ModelServer
from tests.prompts.reader import call, read
from xiao_hei_vln.cli.main import main


def run(*args):
    with pytest.raises(SystemExit) as end:
        main([*map(str, args)])
    return end.value.code


def test_a_failed_episode_fails_again_with_no_server(tmp_path, monkeypatch, capsys):
    def miscounts(seen):
        may_commit = "would be accepted" in seen.user and "Too early" not in seen.user
        return call(seen, "commit_count", value=3) if may_commit else read(seen)

    monkeypatch.chdir(tmp_path)
    with ModelServer("ollama", miscounts) as server, monkeypatch.context() as patch:
        for name, value in server.environment().items():
            patch.setenv(name, value)
        assert run("ask", COUNT, "--out", "run") == 0
    assert run("eval", "promote", "run", "--answer", "2") == 0
    assert run("eval", "promote", "run", "--answer", "2") == 2
    file = tmp_path / "prompt-cases/episodes/run.json"
    assert "planted-key" not in file.read_text() and "127.0.0.1" not in file.read_text()
    capsys.readouterr()

    assert run("eval", "episodes") == 1
    assert "left the recording" not in (said := capsys.readouterr().out) and "WRONG" in said
    recording = json.loads(file.read_text())
    recording["replies"][-1]["args"]["value"] = 2
    file.write_text(json.dumps(recording))
    assert run("eval", "episodes") == 0


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 9}', '{"question": "Hm?"}'])
def test_a_bad_file_is_named(tmp_path, capsys, text):
    (tmp_path / "odd.json").write_text(text)
    assert run("eval", "episodes", tmp_path) == 2 and "odd.json" in capsys.readouterr().err
