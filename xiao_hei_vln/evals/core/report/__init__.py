"""One report for every eval: fill in a `Report`, then `write_report` and `print_report`."""

from xiao_hei_vln.evals.core.report.compare import compare
from xiao_hei_vln.evals.core.report.files import load_report, write_report
from xiao_hei_vln.evals.core.report.model import CaseResult, Metric, Picture, Report, Shape, Table
from xiao_hei_vln.evals.core.report.terminal import print_report

__all__ = [
    "CaseResult",
    "Metric",
    "Picture",
    "Report",
    "Shape",
    "Table",
    "compare",
    "load_report",
    "print_report",
    "write_report",
]
