"""The challenge's own questions, and generated ones, on true boxes."""

import json

import pytest

from tests.grounding.answers import is_right
from xiao_hei_vln.language.lexicon import LOOSE, noun_match
from xiao_hei_vln.language.parse import parse_phrase, parse_question, task_from_clauses
from xiao_hei_vln.scenes.catalog import bundled_cases, open_scene
from xiao_hei_vln.scenes.generate import generate
from xiao_hei_vln.scenes.load import load_scene


@pytest.fixture(scope="module")
def official(data):
    scenes = json.loads((data / "official_questions.json").read_text())
    return [(kind, q) for s in scenes for kind, texts in s["questions"].items() for q in texts]


@pytest.fixture(scope="module")
def cases(data):
    files = (data / "official.jsonl", data / "model_labelled.jsonl")
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


@pytest.fixture(scope="module")
def statements(data):
    (file,) = (data / "vla3d").glob("*_referential_statements.json")
    (region,) = json.loads(file.read_text())["regions"].values()
    return {text: int(rows[0]["target_index"]) for text, rows in region.items() if text != "region"}


@pytest.fixture(scope="module")
def wrong(data, cases):
    scenes = {path.name: load_scene(path).objects for path in (data / "scenes").iterdir()}
    return [
        case
        for case in cases
        if not is_right(case["type"], case["question"], case["answer"], scenes[case["scene"]])
    ]


def test_official_texts_are_classified_with_nothing_dropped(official):
    assert len(official) == 65
    for kind, question in official:
        task = parse_question(question)
        assert (task.kind, task.unparsed) == (kind, []), question


def test_descriptions_parse_back(official, cases, statements):
    for question in [*(q for _, q in official), *(c["question"] for c in cases), *statements]:
        task = parse_question(question)
        assert parse_question(task.describe()) == task, question
        if task.target:
            assert parse_phrase(task.target.describe()) == task.target, question
        else:
            steps, avoid = ([s.describe() for s in part] for part in (task.steps, task.avoid))
            assert task_from_clauses(task.kind, "", steps, avoid) == task, question


def test_every_official_case_and_every_instruction_is_right(wrong):
    strict = [c for c in wrong if "official" in c["source"] or c["type"] == "instruction_following"]
    assert [case["id"] for case in strict] == []


def test_nine_in_ten_model_labelled_counts_and_references_are_right(wrong):
    assert len(wrong) <= 3, [case["id"] for case in wrong]


def test_nine_in_ten_template_statements_are_right(data, statements):
    (file,) = (data / "vla3d").glob("*_object_result.csv")
    objects = load_scene(file).objects
    right = sum(
        is_right("object_reference", text, {"object_id": target}, objects)
        for text, target in statements.items()
    )
    assert len(statements) == 747
    assert right >= 0.9 * len(statements)


def test_the_organisers_labels_can_be_asked_for(data):
    scenes = json.loads((data / "scene_labels.json").read_text())
    labels = {label for names in scenes.values() for label in names}
    lost = [
        label
        for label in labels
        if noun_match(parse_question(f"Find the {label}").target.noun, label) < LOOSE
    ]
    assert lost == ["floor middle"]  # which is read as a position


def test_bundled_and_generated_cases():
    for scene, questions in [(open_scene(None), bundled_cases()), generate(0), generate(1)]:
        for case in questions:
            assert is_right(case.type, case.question, case.answer, scene.objects), case.question
