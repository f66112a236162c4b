"""Answer a ground-truth file from its true boxes, one row at a time."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.cases import iter_cases
from xiao_hei_vln.evals.core.jsonl import OnProblem, Problems, append_row, write_rows
from xiao_hei_vln.evals.core.printing import printable
from xiao_hei_vln.evals.offline.predictions import Prediction, failures_file, read_predictions
from xiao_hei_vln.evals.offline.predictors import Dummy, Model, Rules
from xiao_hei_vln.outputs import set_aside
from xiao_hei_vln.scenes.scene import Case, Scene

# A line that this command wrote: whole, or cut short by a crash.
_OWN_LINE = re.compile(
    rb'\{"version": 1, "(scene|question)": "(.*, "predictor": ".*|.*[^}])|\{"version": 1[^}]{0,14}|'
)


class Questions:
    """A file's first `limit` counts and references, as a stream that can be read again."""

    def __init__(self, path: Path, limit: int | None = None) -> None:
        self.path, self.limit = path, limit
        self.problems = Problems()
        self.instructions = 0
        self._read_before = False

    def __iter__(self) -> Iterator[tuple[Case, Scene]]:
        first, self._read_before = not self._read_before, True
        return islice(self._read(self.problems if first else lambda _: None), self.limit)

    def _read(self, on_problem: OnProblem) -> Iterator[tuple[Case, Scene]]:
        self.instructions = 0
        for case, scene in iter_cases(self.path, on_problem):
            if case.type == "instruction_following":
                self.instructions += 1
            else:
                yield case, scene


@dataclass
class Outcome:
    """A row for each question, whether or not it holds an answer."""

    rows: list[Prediction] = field(default_factory=list)
    reused: int = 0
    tokens_spent: int = 0


def earlier_answers(out: Path, predictor: str, overwrite: bool) -> list[Prediction]:
    """What `out` holds of this predictor's. Answers that cost money are not replaced unasked."""
    if overwrite or not out.is_file() or not out.stat().st_size:
        return []
    rows = read_predictions(out, lambda _: None)
    others = {row.predictor for row in rows if row.prediction} - {predictor, Rules.name, Dummy.name}
    if others or not (any(row.predictor for row in rows) or _is_own(out)):
        owner = max(others) if others else ""
        holds = f"the answers of {printable(owner):.200}" if owner else "something else"
        raise InputError(f"{out}: holds {holds}. Choose another --out, or pass --overwrite")
    return [row for row in rows if row.prediction and row.key and row.predictor == predictor]


def predict_by_rules(questions: Questions, rules: Rules, out: Path) -> Outcome:
    with _progress() as bar:
        rows = [rules.predict(*pair) for pair in bar.track(questions, questions.limit)]
    _save(out, rows)
    return Outcome(rows)


def estimate(questions: Questions, model: Model, known: Iterable[str]) -> tuple[int, int]:
    """The requests that a run would make, and their input tokens."""
    seen, requests, tokens = set(known), 0, 0
    for case, scene in questions:
        if (key := model.key(case, scene)) not in seen:
            seen.add(key)
            requests, tokens = requests + 1, tokens + model.tokens(case, scene)
    return requests, tokens


def predict_by_model(
    questions: Questions,
    model: Model,
    out: Path,
    earlier: list[Prediction],
    requests: int,
    concurrency: int,
) -> Outcome:
    """Each answer is on disk as soon as it comes. At the end they are put in the rows' order."""
    known = {row.key: row for row in earlier}
    paid_for, asked = set(known), set(known)
    order: list[tuple[str, str]] = []
    running: set[Future[None]] = set()
    lock = threading.Lock()
    outcome = Outcome()
    _write(out, earlier)

    def ask(case: Case, scene: Scene) -> None:
        row = model.predict(case, scene)
        with lock:
            known[row.key] = row
            outcome.tokens_spent += row.tokens
            if row.prediction:
                append_row(out, row.to_row())
        bar.advance(task)

    with _progress() as bar, ThreadPoolExecutor(concurrency) as pool:
        task = bar.add_task("Asking", total=requests)
        try:
            for case, scene in questions:
                key = model.key(case, scene)
                order.append((key, case.scene))
                if key not in asked:
                    asked.add(key)
                    # Rows are read no faster than they are answered, so memory stays flat.
                    if len(running) >= concurrency:
                        running = _finish_one(running)
                    running.add(pool.submit(ask, case, scene))
            while running:
                running = _finish_one(running)
        except BaseException:
            model.close()
            raise
    outcome.rows = [known[key].model_copy(update={"scene": scene}) for key, scene in order]
    outcome.reused = sum(key in paid_for for key, _ in order)
    # Answers beyond --limit, or to rows since changed, were paid for. They are kept, at the end.
    wanted = {key for key, _ in order}
    _save(out, outcome.rows + [row for row in earlier if row.key not in wanted])
    return outcome


def _finish_one(running: set[Future[None]]) -> set[Future[None]]:
    done, left = wait(running, return_when=FIRST_COMPLETED)
    for future in done:
        future.result()
    return left


def _save(out: Path, rows: list[Prediction]) -> None:
    _write(out, [row for row in rows if row.prediction])
    if out.is_file():
        failures = failures_file(out)
        if failed := [row for row in rows if not row.prediction]:
            _write(failures, failed)
        elif failures.is_file() and _is_own(failures):
            failures.unlink()


def _write(path: Path, rows: list[Prediction]) -> None:
    if path.is_file() and not _is_own(path):
        set_aside(path.parent, [path])
    write_rows(path, (row.to_row() for row in rows))


def _is_own(path: Path) -> bool:
    """Every line is checked, since people add rows and comments to a predictions file."""
    with path.open("rb") as file:
        return all(_OWN_LINE.fullmatch(line.strip()) for line in file)


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
