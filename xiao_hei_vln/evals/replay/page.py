"""A recorded run as one HTML page that needs no other file and no network."""

from __future__ import annotations

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.replay import texts
from xiao_hei_vln.evals.replay.page_data import clipped, encoded, page_data
from xiao_hei_vln.evals.replay.recorded import RecordedRun
from xiao_hei_vln.outputs import write_output
from xiao_hei_vln.sim.furnished.library import CREDIT, CREDITS_FILE

_FILES = Path(__file__).parent / "page_files"
_MARK = rb'<meta name="generator" content="xiao-hei run">'


def write_page(run: RecordedRun, out: Path) -> None:
    """The file appears whole or not at all."""
    page = _render(run)
    try:
        write_output(out, page, _MARK)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from None


def _render(run: RecordedRun) -> str:
    environment = Environment(
        loader=FileSystemLoader(_FILES), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["clipped"] = clipped
    script = (_FILES / "page.js").read_text("utf-8")
    final, truth = run.answer(), run.truth()
    return environment.get_template("page.html.jinja").render(
        question=run.question,
        answer=final and texts.answer(final.answer),
        rationale=final and final.answer.rationale,
        truth=truth,
        verdict=truth and texts.verdict(truth),
        credit=CREDIT if (run.path / CREDITS_FILE).is_file() else "",
        data=encoded(page_data(run, final, truth)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
