"""Episodes in which a model with no API of ours is the eyes and the decider, through files.

    python -m benchmarks.relay FOLDER --cases FILE --out RUNS [--id 'case*']

Each request is written to FOLDER as N.txt with its pictures as PNG, exactly as a 4,096-token Qwen
would get it. Whoever answers writes N.json, as {"tool": NAME, "args": {...}}. FOLDER holds no
truth. The world is furnished, under `robot` faults, and RUNS gets the runs and their points.
"""

import argparse
import itertools
import json
import time
from dataclasses import asdict
from pathlib import Path

from PIL import Image

from tests.models.servers import ModelServer
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.core.jsonl import Problems
from xiao_hei_vln.evals.core.scoring import score_case
from xiao_hei_vln.evals.drive.sweep import gather, select
from xiao_hei_vln.models.request import ToolCall


def relay(folder: Path):
    numbers = itertools.count(len(list(folder.glob("*.txt"))) + 1)

    def answer(seen):
        stem = folder / f"{next(numbers):03d}"
        pictures = [f"{stem}-{index}.png" for index in range(1, len(seen.images) + 1)]
        for path, rgb in zip(pictures, seen.images, strict=True):
            Image.fromarray(rgb).save(path, compress_level=1)
        tools = [f"{name} {json.dumps(schema)}" for name, schema in seen.tools.items()]
        tools = [] if seen.json_mode else ["TOOLS", *tools]  # else the system message has them
        parts = ["SYSTEM", seen.system, "USER", seen.user, *tools, "PICTURES", *pictures]
        stem.with_suffix(".part").write_text("\n".join(parts) + "\n")
        stem.with_suffix(".part").rename(stem.with_suffix(".txt"))
        while True:
            try:
                reply = json.loads(stem.with_suffix(".json").read_text())
                return ToolCall(reply["tool"], reply["args"])
            except (OSError, ValueError, LookupError):
                time.sleep(0.2)

    return answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", action="append", type=Path, required=True)
    parser.add_argument("--id", action="append", default=[])
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for entry in select(gather(options.cases, [], None, False, Problems()), options.id, [], None):
        case, scene = entry.case, entry.scene
        with ModelServer("vllm", relay(options.folder.resolve())) as server:
            result = run_episode(
                scene,
                case.question,
                server.settings(guess=True, detector="vlm", qwen_timeout=400),
                faults="robot",
                world="furnished",
                run_dir=options.out / case.id,
            )
        score = score_case(
            case, scene, result.answer, track=result.trajectory, seconds=result.sim_seconds
        )
        row = {"id": case.id, "requests": len(server.seen), "seconds": result.sim_seconds}
        print(json.dumps({**row, "collisions": result.collisions, **asdict(score)}), flush=True)
    (options.folder / "done").touch()


if __name__ == "__main__":
    main()
