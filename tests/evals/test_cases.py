import json

import pytest

from tests.evals.fixtures import COUNT, INSTRUCTION, LINES, REFERENCE, write_jsonl
from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core import jsonl
from xiao_hei_vln.evals.core.cases import iter_cases

ROWS = [COUNT, {**REFERENCE, "question": "Find the café sofa."}, INSTRUCTION]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def read(path):
    problems = []
    return [case for case, _ in iter_cases(path, problems.append)], problems


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace('"answer": 2', '"answer": "2"').replace('_id": 4', '_id": 4.0').encode(),
        CLEAN.replace("object_reference", "Object Reference").encode(),
        json.dumps(ROWS).encode(),
        json.dumps(ROWS, indent=2).encode(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
    ],
    ids=range(11),
)
def test_other_spellings_read_the_same(tmp_path, data):
    (tmp_path / "clean").write_bytes(CLEAN.encode())
    (tmp_path / "other").write_bytes(data)
    assert read(tmp_path / "other") == (read(tmp_path / "clean")[0], [])


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"scene": "room", "ty', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("3", "not a JSON object"),
        ({**COUNT, "answer": 2.5}, "whole number"),
        ({**COUNT, "answer": True}, "whole number"),
        ({**COUNT, "question": " "}, "question"),
        ({**COUNT, "type": "riddle"}, "riddle"),
        ({**COUNT, "object_list": ["1 2 3"]}, "object_list, line 1"),
        ({**COUNT, "object_list": [[1]]}, "lines of text"),
        ({**COUNT, "object_list": None}, "no folder"),
        ({**REFERENCE, "answer": {"object_id": 99}}, "object 99"),
        ({**INSTRUCTION, "answer": {"steps": []}}, "steps"),
        ({**INSTRUCTION, "answer": {"steps": [{"between": [[1], [1]]}]}}, "two different"),
    ],
    ids=range(13),
)
def test_a_bad_row_is_reported_by_line_and_the_rest_kept(tmp_path, bad, cause):
    cases, problems = read(write_jsonl(tmp_path / "gt.jsonl", [COUNT, bad, REFERENCE]))
    assert [case.id for case in cases] == ["cups", "sofa"]
    assert len(problems) == 1
    assert "gt.jsonl, line 2: " in problems[0]
    assert cause in problems[0]


def test_an_overlong_row_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonl, "MAX_LINE_CHARS", 1000)
    cases, problems = read(write_jsonl(tmp_path / "gt", [COUNT, "x" * 3500, "?", REFERENCE]))
    assert len(cases) == 2
    assert "line 2: is longer" in problems[0]
    assert "line 3" in problems[1]


@pytest.mark.parametrize("data", [None, b"", b"\x89PNG\r\n\x1a\n\0\0\0", b"a,b\n1,2\n"])
def test_a_file_with_nothing_usable_is_refused(tmp_path, data):
    if data is not None:
        (tmp_path / "gt").write_bytes(data)
    with pytest.raises(InputError, match="gt: "):
        read(tmp_path / "gt")


def test_a_scene_is_found_beside_the_file_and_read_once(tmp_path):
    (tmp_path / "scenes/room").mkdir(parents=True)
    (tmp_path / "scenes/room/object_list.txt").write_text("\n".join(LINES))
    bare = {key: value for key, value in COUNT.items() if key != "object_list"}
    (first, scene), (second, again) = iter_cases(write_jsonl(tmp_path / "cases", [bare, bare]))
    assert len(scene.objects) == len(LINES)
    assert again is scene
    assert first.id != second.id


def test_statements_see_only_their_own_region(tmp_path):
    names = ["cx", "cy", "cz", "xlength", "ylength", "zlength", "heading"]
    lengths = [f"object_bbox_{name}" for name in names]
    (tmp_path / "s_object_result.csv").write_text(
        f"object_id,region_id,raw_label,{','.join(lengths)}\n"
        "0,0,bed,0,0,0,1,1,1,0\n1,1,bed,5,0,0,1,1,1,0\n2,1,lamp,6,0,0,1,1,1,0\n"
    )
    regions = {
        "0": {"region": "Room", "the bed": [{"target_index": "0"}]},
        "1": {"the bed": [{"target_index": "1"}], "the ghost": [{"target_index": "9"}]},
    }
    path = tmp_path / "s_referential_statements.json"
    path.write_text(json.dumps({"scene_name": "s", "regions": regions}))
    problems = []
    cases = list(iter_cases(path, problems.append))
    assert [(c.answer["object_id"], len(s.objects)) for c, s in cases] == [(0, 1), (1, 2)]
    assert "the ghost" in problems[0]


def test_the_benchmark_files_load_whole(data):
    files = [data / "official.jsonl", data / "model_labelled.jsonl"]
    files += data.glob("vla3d/*_referential_statements.json")
    assert [(len(cases), problems) for cases, problems in map(read, files)] == [
        (14, []),
        (48, []),
        (747, []),
    ]


def test_appending_after_a_crash_starts_a_new_line(tmp_path):
    (tmp_path / "rows").write_text('{"a": 1}\n{"a": ')
    jsonl.append_row(tmp_path / "rows", {"a": 3})
    assert [row for _, row in jsonl.read_rows(tmp_path / "rows", len)] == [{"a": 1}, {"a": 3}]
