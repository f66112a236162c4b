"""A released import path. The parser lives in `xiao_hei_vln.language`."""

from xiao_hei_vln.language.parse import (
    check_question,
    parse_phrase,
    parse_question,
    task_from_clauses,
)

__all__ = ["check_question", "parse_phrase", "parse_question", "task_from_clauses"]
