"""Prediction files, and which prediction answers which row of the ground truth."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from xiao_hei_vln.evals.core.jsonl import OnProblem, read_rows
from xiao_hei_vln.evals.core.scoring import answer_box
from xiao_hei_vln.messages import VLMOutput
from xiao_hei_vln.scenes.scene import Case


class Prediction(BaseModel):
    """A line of a predictions file. Only `question` and `prediction` must be there.

    Attributes:
        predictor: What answered: the rules, or a model with the hash of its prompts.
        key: A hash of all that the answer depended on, by which a resumed run knows it.
        cut: The scene graph was too large for the model.
        target_lost: Cutting it left out an object that the answer needed.
        error: Why there is no prediction. `outage` says that it was no fault of the model's.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: int = 1
    scene: str | None = None
    question: str
    prediction: VLMOutput | None
    predictor: str = ""
    key: str = ""
    cut: bool = False
    target_lost: bool = False
    repaired: bool = False
    tokens: int = 0
    error: str | None = None
    outage: bool = False

    def to_row(self) -> dict[str, Any]:
        row = self.model_dump(mode="json")
        return {name: value for name, value in row.items() if value or name == "prediction"}


def failures_file(predictions: Path) -> Path:
    """Rows with no answer are kept apart, so that every line of a predictions file has one."""
    return predictions.with_name(f"{predictions.stem}.failures.jsonl")


def read_predictions(path: Path, on_problem: OnProblem) -> list[Prediction]:
    found = []
    for line, row in read_rows(path, on_problem):
        if not {"version", "predictor"} <= row.keys():
            # Another tool's file, whose other keys may mean anything.
            row = {name: row[name] for name in ("scene", "question", "prediction") if name in row}
        try:
            prediction = Prediction.model_validate(row)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"]))
            on_problem(f"{path}, line {line}: {where}: {problem['msg']:.200}")
            # It keeps its place, or a later answer to the same question would slide into it.
            if isinstance(row.get("question"), str):
                scene = str(row.get("scene") or "")
                why = f"line {line} of the predictions is bad"
                found.append(
                    Prediction(scene=scene, question=row["question"], prediction=None, error=why)
                )
        else:
            if prediction.version > 1:
                on_problem(f"{path}, line {line}: is of a later version than this release reads")
                continue
            answer = prediction.prediction
            if answer and answer.kind == "object_reference" and answer_box(answer) is None:
                on_problem(f"{path}, line {line}: its box is not finite, or has a negative size")
            found.append(prediction)
    return found


def join(cases: Sequence[Case], predictions: Sequence[Prediction]) -> list[Prediction | None]:
    """Each case's prediction. None serves twice, and none serves a case of another scene.

    Repeats of a question are paired in order. So are predictions that name no scene.
    """
    joined: list[Prediction | None] = [None] * len(cases)
    waiting = defaultdict(list)
    for prediction in reversed(predictions):
        if prediction.scene:
            waiting[_plain(prediction.scene), _plain(prediction.question)].append(prediction)
    for index, case in enumerate(cases):
        if queue := waiting.get((_plain(case.scene), _plain(case.question))):
            joined[index] = queue.pop()

    open_rows = defaultdict(list)
    for index in reversed(range(len(cases))):
        if joined[index] is None:
            open_rows[_plain(cases[index].question)].append(index)
    sceneless = [p for p in predictions if not p.scene and _plain(p.question) in open_rows]
    for index, prediction in _in_file_order(open_rows, sceneless):
        joined[index] = prediction
    return joined


def _in_file_order(
    open_rows: dict[str, list[int]], predictions: Sequence[Prediction]
) -> list[tuple[int, Prediction]]:
    """A file written row by row, with some left out, shows by its order which those were.

    If the predictions are in some other order, each takes the first row left with its question.
    """
    best: list[tuple[int, Prediction]] = []
    for keep_order in (True, False):
        left = {question: list(rows) for question, rows in open_rows.items()}
        pairs: list[tuple[int, Prediction]] = []
        for prediction in predictions:
            rows = left[_plain(prediction.question)]
            while keep_order and rows and pairs and rows[-1] < pairs[-1][0]:
                rows.pop()
            if rows:
                pairs.append((rows.pop(), prediction))
        best = max(best, pairs, key=len)
    return best


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".?")
