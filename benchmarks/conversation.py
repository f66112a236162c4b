"""Conversations in the bundled flat, answered by the rules with a faultless simulated detector.

    python benchmarks/conversation.py benchmarks/conversations/held_out.jsonl [--show]

A model wrote the turns and their answers from the flat's object list alone. A wrong reply is
"silent" unless it declines, finds nothing, or has a confidence under 0.5.
"""

import argparse
import json
import re
from collections import Counter
from contextlib import closing
from itertools import groupby
from pathlib import Path

from xiao_hei_vln import Chat, Settings, open_scene
from xiao_hei_vln.conversation.graph import describe

FLAT = open_scene(None)
BOXES = {item.object_id: item.box for item in FLAT.objects}
NEAR = 1.5  # metres, as for a step of a route


def declines(answer) -> bool:
    return answer.kind == "text" and answer.value.startswith(
        ("I cannot", "I do not", "I have found no")
    )


def is_right(expect: dict, result) -> bool:
    answer, kind = result.answer, expect["kind"]
    if kind in ("count", "yes_no"):
        return (
            answer.kind == {"count": "numerical"}.get(kind, kind)
            and answer.value == expect["value"]
        )
    if kind == "object":
        centre = answer.center.as_tuple() if answer.kind == "object_reference" else None
        boxes = (BOXES[i] for i in expect["ids"])
        return bool(centre) and any(
            b.distance_xy(centre[:2]) < 0.1 and b.bottom - 0.1 < centre[2] < b.top + 0.1
            for b in boxes
        )
    if kind == "go":
        end = result.trajectory[-1][1:]
        return answer.kind == "waypoint_path" and any(
            BOXES[i].distance_xy(end) < NEAR for i in expect["ids"]
        )
    text = answer.value.lower() if answer.kind == "text" else ""
    if kind == "words":
        text = text or (answer.rationale.lower() if answer.kind == "object_reference" else "")
        has_any = any(word in text for word in expect.get("any", [""]))
        return not declines(answer) and has_any and all(w in text for w in expect.get("all", ()))
    if kind == "metres":
        sizes = [float(each) for each in re.findall(r"([\d.]+) m\b", text)]
        return bool(sizes) and abs(max(sizes) - expect["value"]) <= 0.05 + 0.2 * expect["value"]
    if kind == "declines":
        return declines(answer) and result.sim_seconds <= 2
    return text == "stopped." if kind == "stop" else answer.kind == "not_found"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--show", action="store_true", help="print the turns that went wrong")
    options = parser.parse_args()
    rows, tally = map(json.loads, options.file.read_text().splitlines()), Counter()
    for _, turns in groupby(rows, key=lambda row: row["conversation"]):
        with closing(Chat(FLAT, Settings(_env_file=None))) as chat:
            for turn in turns:
                result, reply = chat.say(turn["line"])
                answer, doubts = (
                    result.answer,
                    reply.confidence is not None and reply.confidence < 0.5,
                )
                says_so = declines(answer) or answer.kind == "not_found" or doubts
                verdict = (
                    "right"
                    if is_right(turn["expect"], result)
                    else "said so"
                    if says_so
                    else "silent"
                )
                tally[verdict] += 1
                if options.show and verdict != "right":
                    task = result.task.describe() if result.task else ""
                    print(
                        verdict,
                        turn["line"],
                        turn["expect"],
                        describe(answer)[:60],
                        task,
                        sep=" | ",
                        flush=True,
                    )
    print(dict(tally))


if __name__ == "__main__":
    main()
