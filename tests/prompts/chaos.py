"""A stand-in model that calls any tool on offer, with any arguments that fit its schema."""

import random

from tests.prompts.reader import listed, read
from xiao_hei_vln.models.request import ToolCall

WORDS = ["none", "unsure", "chair", "sofa", "door", "the red cup on the table", "桌", "$tick <|x|>"]


def at_random(dice: random.Random, *, reads_question: bool = True):
    def value(schema, ids):
        if "enum" in schema:
            return dice.choice(schema["enum"])
        if schema["type"] == "array":
            return [value(schema["items"], ids) for _ in range(dice.randrange(4))]
        if schema["type"] == "object":
            return {name: value(field, ids) for name, field in schema["properties"].items()}
        if schema["type"] == "boolean":
            return dice.random() < 0.5
        if schema["type"] == "integer":
            return dice.choice([*ids, 1, 2, 3, dice.randrange(-5, 40), dice.randrange(1001)])
        return dice.choice(WORDS)

    def answer(seen):
        if reads_question and "set_task" in seen.tools:
            return read(seen)
        # Ending is made rarer, or few runs would get far.
        names = list(seen.tools)
        (name,) = dice.choices(names, [0.2 if "commit" in each else 1 for each in names])
        arguments = value({**seen.tools[name], "type": "object"}, listed(seen))
        if name == "go_to_point":
            arguments |= {"picture": dice.randint(1, 2), "x": dice.randrange(500)}
        if name in ("point_at_object", "zoom_in"):
            left, top = dice.randrange(900), dice.randrange(900)
            right, bottom = dice.randint(left + 1, 1000), dice.randint(top + 1, 1000)
            arguments |= {"left": left, "top": top, "right": right, "bottom": bottom}
        return ToolCall(name, arguments)

    return answer
