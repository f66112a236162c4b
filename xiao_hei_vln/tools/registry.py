"""Every tool by name, and which of them each kind of question may use."""

from langchain_core.tools import BaseTool

from xiao_hei_vln.messages import QuestionType
from xiao_hei_vln.tools.answers import commit_count, commit_object, finish_route, set_task
from xiao_hei_vln.tools.corrections import (
    correct_object,
    exclude_objects,
    judge_objects,
    merge_objects,
)
from xiao_hei_vln.tools.inspection import name_picture, name_pictures
from xiao_hei_vln.tools.navigation import approach_object, follow_route, go_to_viewpoint
from xiao_hei_vln.tools.perception import add_labels, inspect_object, search_objects
from xiao_hei_vln.tools.pointing import go_to_point, point_at_object, zoom_in

# Offered for every kind of question, until the budget is exhausted.
LOOKING: list[BaseTool] = [
    go_to_viewpoint,
    go_to_point,
    approach_object,
    zoom_in,
    search_objects,
    add_labels,
    inspect_object,
    correct_object,
    judge_objects,
    exclude_objects,
    merge_objects,
    point_at_object,
]
ANSWERING: dict[QuestionType, list[BaseTool]] = {
    "numerical": [commit_count],
    "object_reference": [commit_object],
    "instruction_following": [follow_route, finish_route],
}
EVERY_TOOL = [set_task, name_picture, name_pictures, *LOOKING]
EVERY_TOOL += [each for tools in ANSWERING.values() for each in tools]


def tool_named(name: str) -> BaseTool:
    return next(each for each in EVERY_TOOL if each.name == name)
