"""`xiao-hei eval score`: the metrics of a predictions file."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from xiao_hei_vln.errors import InputError

_MARK = rb'\A\{\s*"version": \d+,\s*"numerical": \{'


def command(
    gt: Annotated[Path, Option(help="Ground truth as JSONL, or VLA-3D referential statements.")],
    pred: Annotated[Path, Option(help="Predictions as JSONL.")],
    limit: Annotated[int | None, Option(min=0, help="Only the first N questions.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the metrics as JSON.")] = False,
    out: Annotated[Path | None, Option(help="Write the metrics to this JSON file.")] = None,
    report: Annotated[
        Path | None, Option(help="Write HTML, JSON and JUnit reports into this folder.")
    ] = None,
    baseline: Annotated[Path | None, Option(help="An earlier --report to compare with.")] = None,
) -> None:
    """Score predicted counts and references against the ground truth."""
    from xiao_hei_vln.evals.core.printing import say
    from xiao_hei_vln.evals.core.report import load_report, print_report, write_report
    from xiao_hei_vln.evals.offline.report import score_files
    from xiao_hei_vln.outputs import write_output

    if out and (out.is_dir() or out.resolve() in (gt.resolve(), pred.resolve())):
        raise InputError(f"--out {out}: should be a file other than --gt and --pred")
    before = load_report(baseline, "score") if baseline else None
    metrics, scored = score_files(gt, pred, limit)
    text = json.dumps(metrics, indent=2)
    if out:
        write_output(out, [text, "\n"], _MARK)
    if as_json:
        typer.echo(text)
    else:
        print_report(scored, before)
    if report:
        say(f"Report: {write_report(scored, report, before)}")
