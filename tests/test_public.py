"""What users' programs and readers rely on."""

import re

import xiao_hei_vln

RELEASED = """Detection Detector EpisodeResult InputError Responder SceneRepresentation Settings
XiaoHeiError build_responder load_settings open_scene run_episode"""


def test_every_released_name_is_still_there():
    for name in RELEASED.split():
        assert getattr(xiao_hei_vln, name).__name__ == name
    assert set(xiao_hei_vln.__all__) == {*RELEASED.split(), "Chat", "Conversation"}


def test_the_python_example_in_the_docs_runs(root, capsys):
    example = re.search(r"```python\n(.*?)```", (root / "docs/agent.md").read_text(), re.DOTALL)
    exec(example[1], {})
    assert capsys.readouterr().out.startswith("1 ")
