import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.evals.fixtures import COUNT, INSTRUCTION, LINES, REFERENCE, read_jsonl, write_jsonl
from xiao_hei_vln.evals.core.cases import iter_cases

GT, PRED = Path("gt.jsonl"), Path("pred.jsonl")


@pytest.fixture
def score(cli):
    def run(gt=GT, *options):
        status, out, err = cli("eval", "score", "--gt", gt, "--pred", PRED, "--json", *options)
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def predict(cli):
    return lambda gt=GT, *options: cli("eval", "predict", "--gt", gt, "--out", PRED, *options)


def counted(value, question=COUNT["question"], **more):
    return {"question": question, "prediction": {"kind": "numerical", "value": value}, **more}


def oracle(gt):
    for case, scene in iter_cases(gt):
        if case.type == "numerical":
            yield counted(case.answer, case.question, scene=case.scene)
        elif case.type == "object_reference":
            box = next(o.box for o in scene.objects if o.object_id == case.answer["object_id"])
            center, size = (dict(zip("xyz", v, strict=True)) for v in (box.center, box.size))
            answer = {"center": center, "size": size, "heading": box.heading, **case.answer}
            prediction = {"kind": "object_reference", **answer}
            yield {"scene": case.scene, "question": case.question, "prediction": prediction}


def right(metrics):
    counts, references = metrics["numerical"], metrics["object_reference"]
    hits = (counts["accuracy"] or 0) * counts["n"] + references["sr_at_iou_50"] * references["n"]
    return round(hits), counts["n"] + references["n"]


@pytest.mark.parametrize(
    ("file", "rows", "share"),
    [
        ("official.jsonl", 9, 1.0),
        ("model_labelled.jsonl", 32, 0.9),
        ("vla3d/*_referential_statements.json", 747, 0.9),
    ],
)
def test_the_rules_and_an_oracle_on_true_boxes(data, predict, score, file, rows, share):
    (gt,) = data.glob(file)
    assert predict(gt)[0] == 0
    hits, n = right(score(gt))
    assert n == rows
    assert hits >= share * rows

    write_jsonl(PRED, oracle(gt))
    assert right(score(gt)) == (rows, rows)
    assert score(gt)["object_reference"]["mean_iou"] == 1.0


def test_the_metrics_keep_their_compatible_names(predict, score):
    write_jsonl(GT, [COUNT, INSTRUCTION, "oops", REFERENCE])
    status, out, _ = predict()
    assert status == 0
    assert "Instruction rows skipped: 1" in out
    assert "Bad rows left out: 1" in out
    assert [row["scene"] for row in read_jsonl(PRED)] == ["room", "room"]
    metrics = score(GT, "--out", "metrics.json")
    assert metrics == json.loads(Path("metrics.json").read_text())
    assert metrics["numerical"] == {"n": 1, "accuracy": 1, "mean_error": 0, "mae": 0}
    assert metrics["object_reference"] == {
        "n": 1,
        "mean_iou": 1,
        "sr_at_iou_50": 1,
        "sr_at_iou_25": 1,
        "mean_center_distance": 0,
        "mean_challenge_score": 2,
        "mean_challenge_score_norm": 1,
    }


def test_a_missing_prediction_scores_zero_and_still_counts(score):
    write_jsonl(GT, [COUNT, COUNT, REFERENCE])
    write_jsonl(PRED, [counted(2, scene="room", version="v7", tokens={"in": 9})])
    metrics = score()
    assert (metrics["numerical"]["n"], metrics["numerical"]["accuracy"]) == (2, 0.5)
    assert (metrics["object_reference"]["n"], metrics["object_reference"]["mean_iou"]) == (1, 0)
    assert metrics["missing_predictions"] == 2


@pytest.mark.parametrize(
    ("predictions", "hits"),
    [
        ([counted(1, scene="hall"), counted(2, scene="room")], 2),
        ([counted(1, scene="attic")], 0),
        ([counted(2), counted(0, "Other?"), counted(1)], 3),
        ([counted(0, "Other?"), counted(1)], 2),
        ([counted(2), counted(1), counted(0, "Other?")], 3),
        ([counted("many"), counted(1)], 1),
    ],
    ids=["by scene", "other scene", "in order", "with a gap", "out of order", "after a bad row"],
)
def test_one_question_in_two_scenes_is_not_confused(score, predictions, hits):
    hall = {**COUNT, "scene": "hall", "answer": 1, "object_list": LINES[:3]}
    write_jsonl(GT, [COUNT, {**COUNT, "question": "Other?", "answer": 0}, hall])
    write_jsonl(PRED, predictions)
    assert score()["numerical"]["accuracy"] == pytest.approx(hits / 3)


def test_a_box_that_is_not_finite_is_a_bad_row(score):
    (row,) = oracle(write_jsonl(GT, [REFERENCE]))
    row["prediction"]["center"]["x"] = float("nan")
    write_jsonl(PRED, [row])
    assert (score()["bad_rows"], right(score())) == (1, (0, 1))


def test_limit_means_the_same_rows_to_both_commands(predict, score):
    write_jsonl(GT, [INSTRUCTION, COUNT, REFERENCE, COUNT])
    predict(GT, "--limit", 2)
    assert right(score(GT, "--limit", 2)) == (2, 2)


def test_the_dummy_gives_its_fixed_count(predict):
    predict(write_jsonl(GT, [COUNT]), "--responder", "dummy")
    assert read_jsonl(PRED)[0]["prediction"]["value"] == 5


def test_a_row_that_the_rules_cannot_answer_is_listed(predict, score):
    write_jsonl(GT, [{**REFERENCE, "question": "Find the giraffe."}, COUNT])
    assert "No valid answer: 1" in predict()[1]
    assert "giraffe" in read_jsonl(Path("pred.failures.jsonl"))[0]["error"]
    assert right(score()) == (1, 2)


def test_other_files_are_not_overwritten(cli, predict):
    before = write_jsonl(GT, [COUNT]).read_text()
    write_jsonl(PRED, [counted(9)])
    assert cli("eval", "predict", "--gt", GT, "--out", GT, "--overwrite")[0] == 2
    assert cli("eval", "score", "--gt", GT, "--pred", PRED, "--out", PRED)[0] == 2
    assert predict()[0] == 2
    assert (GT.read_text(), read_jsonl(PRED)) == (before, [counted(9)])
    assert predict(GT, "--overwrite")[0] == predict()[0] == 0


def module(name, *args):
    command = [sys.executable, "-m", f"xiao_hei_vln.{name}", *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_the_compatible_commands_run_and_help_needs_no_key():
    write_jsonl(GT, [COUNT])
    write_jsonl(PRED, [counted(4)])
    scored = module("eval_pipeline", "--gt", GT, "--pred", PRED, "--json")
    assert json.loads(scored.stdout)["numerical"]["mean_error"] == 2
    helped = module("gemini.batch", "--help")
    assert (helped.returncode, "near-threshold" in helped.stdout) == (0, True)
