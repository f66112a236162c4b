"""Is a model told all that the rules know? Runs both on the same cases, in the simulator.

    python -m benchmarks.reader [CASES.jsonl ...] [--id 'flat-1*'] [--faults none] [--seeds 2]

The model is tests/prompts/reader.py, behind the real client: it reads the request's text and
nothing else. With no file, the flat's cases are run.
"""

import argparse
import statistics
from pathlib import Path

from tests.models.servers import WIRES, ModelServer
from tests.prompts.reader import read
from xiao_hei_vln.episode import run_episode
from xiao_hei_vln.evals.drive.sweep import gather, select
from xiao_hei_vln.evals.jsonl import Problems
from xiao_hei_vln.evals.scoring import score_case
from xiao_hei_vln.settings import Settings


def compare(entry, seed: int, options: argparse.Namespace) -> dict:
    def play(settings):
        case, scene = entry.case, entry.scene
        result = run_episode(scene, case.question, settings, faults=options.faults, seed=seed)
        track, seconds = result.trajectory, result.sim_seconds
        return result, score_case(case, scene, result.answer, track=track, seconds=seconds)

    _, by_rules = play(Settings(_env_file=None))
    with ModelServer(options.wire, read) as server:
        result, by_reader = play(server.settings(show_images=options.images))
    return {
        "most": by_rules.max_points,
        "rules": by_rules.points,
        "reader": by_reader.points,
        "fallbacks": result.fallbacks,
        "calls": sum(receipt.purpose == "decide" for receipt in result.receipts),
        "tokens": max(seen.tokens + seen.max_tokens for seen in server.seen),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--id", action="append", default=[], help="a pattern of case ids")
    parser.add_argument("--faults", choices=["none", "field"], default="field")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--wire", choices=WIRES, default="ollama")
    parser.add_argument("--images", action="store_true", help="send panoramas, as on a robot")
    options = parser.parse_args()

    rows = []
    entries = gather(options.files, [], None, not options.files, Problems())
    for entry in select(entries, options.id, [], None):
        for seed in range(options.seeds):
            rows.append(compare(entry, seed, options))
            figures = ", ".join(f"{name} {value:g}" for name, value in rows[-1].items())
            print(f"{entry.case.id} seed {seed}: {figures}", flush=True)

    column = {name: [row[name] for row in rows] for name in rows[0]}
    rules, reader = (100 * sum(column[who]) / sum(column["most"]) for who in ("rules", "reader"))
    print(f"{len(rows)} episodes, simulated pixels, faults {options.faults}")
    print(f"Points in 100: rules {rules:.1f}, reader {reader:.1f} ({reader - rules:+.1f})")
    print(f"Fallbacks: {sum(column['fallbacks'])}")
    calls = column["calls"]
    print(f"Decision calls: median {statistics.median(calls):g}, most {max(calls)}")
    print(f"Most tokens in a request with its reply: {max(column['tokens']):,}")


if __name__ == "__main__":
    main()
