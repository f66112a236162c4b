"""A report on disk: report.html, report.json and junit.xml."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from xiao_hei_vln.errors import InputError
from xiao_hei_vln.evals.core.printing import printable
from xiao_hei_vln.evals.core.report.compare import compare
from xiao_hei_vln.evals.core.report.html import render
from xiao_hei_vln.evals.core.report.model import VERSION, Report
from xiao_hei_vln.files import read_text
from xiao_hei_vln.outputs import write_output

MAX_BYTES = 256_000_000
_MARKS = {
    "report.json": rb'\A\{"version": \d+, "kind": "\w+", "title": "[^"]*", "about": ',
    "junit.xml": rb'<testsuites>\n  <testsuite name="eval \w+" tests=',
    "report.html": rb'<meta name="generator" content="xiao-hei eval">',
}
_JUNIT_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}


def write_report(report: Report, folder: Path, baseline: Report | None = None) -> Path:
    """Write the three files, and return the path of the page."""
    contents = {
        "report.json": [json.dumps(report.model_dump(), default=str), "\n"],
        "junit.xml": [_junit(report), "\n"],
        "report.html": render(report, compare(report, baseline) if baseline else None),
    }
    for name, content in contents.items():
        write_output(folder / name, content, _MARKS[name])
    return folder / "report.html"


def load_report(path: Path, kind: str) -> Report:
    """An earlier report of this kind of eval, from its report.json or its folder."""
    file = path / "report.json" if path.is_dir() else path
    text = read_text(file, MAX_BYTES)
    try:
        stored = json.loads(text)
        version = int(stored["version"])
        report = Report.model_validate(stored) if version <= VERSION else None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError(f"{file}: is not the report.json of an eval") from None
    if report is None:
        raise InputError(f"{file}: is of version {version}; this release reads up to {VERSION}")
    if report.kind != kind:
        raise InputError(f"{file}: is a report of eval {printable(report.kind)}, not eval {kind}")
    return report


def _junit(report: Report) -> str:
    counts = Counter(case.status for case in report.cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=f"eval {report.kind}",
        tests=str(len(report.cases)),
        failures=str(counts["fail"]),
        errors=str(counts["error"]),
        skipped=str(counts["skip"]),
    )
    # XML has no way to write most control characters, hence `printable`.
    for case in report.cases:
        group = printable(case.group or report.kind)
        test = ElementTree.SubElement(suite, "testcase", name=printable(case.id), classname=group)
        if case.status != "pass":
            message = printable(case.message or f"{case.score:g} of {case.max_score:g}")
            outcome = ElementTree.SubElement(test, _JUNIT_TAGS[case.status], message=message)
            outcome.text = printable(case.title)
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode")
