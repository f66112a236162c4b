"""A report's summary on standard output."""

from __future__ import annotations

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from xiao_hei_vln.evals.core.printing import printable
from xiao_hei_vln.evals.core.report.compare import Comparison, compare
from xiao_hei_vln.evals.core.report.model import Metric, Report


def print_report(report: Report, baseline: Report | None = None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200  # a log is easier to search when its rows are not folded
    comparison = compare(report, baseline) if baseline else None
    rows = [
        [name, *(_cell(metric, comparison) for metric in metrics)]
        for name, metrics in report.grid().items()
    ]
    console.print(_table([report.title, *report.groups()], rows))
    for table in report.tables:
        console.print(printable(table.title), style="bold", soft_wrap=True)
        console.print(_table(table.columns, table.rows))
    for line in report.notes + ([comparison.sentence()] if comparison else []):
        console.print(printable(line), soft_wrap=True)


def _cell(metric: Metric | None, comparison: Comparison | None) -> str:
    if metric is None:
        return ""
    change = comparison.change(metric) if comparison else None
    text = metric.show(metric.value) + (f" ({metric.spread()})" if metric.spread() else "")
    return text if change is None else f"{text} {metric.show(change, '+')}"


def _table(columns: Iterable[str], rows: Iterable[list[str]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for column in columns:
        table.add_column(Text(printable(column)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
