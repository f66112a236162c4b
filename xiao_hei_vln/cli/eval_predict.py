"""`xiao-hei eval predict`: answer counts and references from true boxes."""

from __future__ import annotations

import math
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from xiao_hei_vln.errors import InputError, XiaoHeiError
from xiao_hei_vln.settings import load_settings

if TYPE_CHECKING:
    from xiao_hei_vln.evals.offline.predict import Outcome, Questions


def command(
    gt: Annotated[Path, Option(help="Ground truth as JSONL, or VLA-3D referential statements.")],
    out: Annotated[Path, Option(help="Predictions as JSONL. A model resumes from what is there.")],
    responder: Annotated[
        str | None, Option(help="perception (the rules), qwen, gemini, scene_gemini or dummy.")
    ] = None,
    limit: Annotated[int | None, Option(min=0, help="Only the first N questions.")] = None,
    near_threshold: Annotated[
        float, Option(help="Metres within which the scene graph has a near edge.")
    ] = 2.0,
    rpm: Annotated[float | None, Option(help="The most requests a minute; 0 is no limit.")] = None,
    concurrency: Annotated[int, Option(min=1, max=64, help="Requests in flight at once.")] = 4,
    max_prompt_tokens: Annotated[
        int | None, Option(min=1, help="Cut larger graphs.", show_default="the model's context")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop after the token estimate.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Discard what --out holds.")] = False,
) -> None:
    """Answer counts and references from true boxes, to measure the reasoning alone."""
    from xiao_hei_vln.evals.core.printing import say
    from xiao_hei_vln.evals.offline import predict
    from xiao_hei_vln.evals.offline.predictors import Dummy, Model, Rules

    for option, value in (("--near-threshold", near_threshold), ("--rpm", rpm or 0)):
        if not 0 <= value < math.inf:
            raise InputError(f"{option} {value}: should be a number, 0 or more")
    if not gt.is_file():
        raise InputError(f"--gt {gt}: no such file")
    if out.is_dir() or (out.exists() and out.samefile(gt)):
        raise InputError(f"--out {out}: should be a file other than the ground truth")
    # Whoever names a responder means it, whatever XIAO_HEI_POLICY says.
    settings = load_settings(responder=responder)
    settings = settings.model_copy(update={"policy": None}) if responder else settings
    questions = predict.Questions(gt, limit)

    if settings.provider == "rules":
        rules = Dummy() if settings.responder == "dummy" else Rules()
        predict.earlier_answers(out, rules.name, overwrite)
        if dry_run:
            say(f"{sum(1 for _ in questions):,} questions, and no tokens: no model is used.")
        else:
            _conclude(questions, predict.predict_by_rules(questions, rules, out), out, None)
        return

    rpm = 1e6 if rpm == 0 else rpm
    with closing(Model(settings, near_threshold, rpm, max_prompt_tokens)) as model:
        earlier = predict.earlier_answers(out, model.name, overwrite)
        requests, tokens = predict.estimate(questions, model, (row.key for row in earlier))
        say(
            f"Estimate: {requests:,} requests, about {tokens:,} input tokens and at most "
            f"{requests * model.reply_tokens:,} output tokens before retries ({model.name})."
        )
        if not dry_run:
            outcome = predict.predict_by_model(
                questions, model, out, earlier, requests, concurrency
            )
            _conclude(questions, outcome, out, model.stopped)


def _conclude(questions: Questions, outcome: Outcome, out: Path, stopped: str | None) -> None:
    from xiao_hei_vln.evals.core.printing import printable
    from xiao_hei_vln.evals.offline.predictions import failures_file

    rows = outcome.rows
    failed = [row for row in rows if row.prediction is None]
    outages = [row for row in failed if row.outage]
    lost = sum(row.target_lost for row in rows)
    counts = {
        "Kept from an earlier run: {}": outcome.reused,
        "Instruction rows skipped: {}": questions.instructions,
        "Bad rows left out: {}": len(questions.problems),
        "Scene graphs cut to fit: {}, which lost the target in {lost}": sum(r.cut for r in rows),
        "Tokens used: {:,}": outcome.tokens_spent,
        "No valid answer: {} (see {file})": len(failed) - len(outages),
    }
    typer.echo(printable(f"Answered {len(rows) - len(failed)} of {len(rows)} rows into {out}"))
    for text, count in counts.items():
        if count:
            typer.echo(printable(text.format(count, lost=lost, file=failures_file(out))))
    if outages:
        raise XiaoHeiError(
            f"{len(outages)} rows got no reply: {stopped or outages[0].error} "
            "Run the command again to retry only the rows with no answer."
        )
    if failed and len(failed) == len(rows):
        raise XiaoHeiError(printable(f"no row was answered: {failed[0].error}"))
