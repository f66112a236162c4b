"""Prints a case file: one question of each kind in each of 60 buildings that no fit has used.

python benchmarks/fresh_cases.py > fresh.jsonl
python benchmarks/fresh_cases.py --one-each 1 > sixty.jsonl
"""

import argparse
import json
from dataclasses import asdict

from xiao_hei_vln.scenes.generate import generate

SEEDS = range(9100, 9160)
KINDS = ("numerical", "object_reference", "instruction_following")


def main() -> None:
    """Every other building is lived in, and the questions of a kind take turns."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--one-each", type=int, help="One question a building, from this kind on.")
    first = parser.parse_args().one_each
    for number, seed in enumerate(SEEDS):
        cases = generate(seed, lived_in=bool(seed % 2))[1]
        for kind in KINDS if first is None else [KINDS[(number + first) % len(KINDS)]]:
            some = [case for case in cases if case.type == kind]
            print(json.dumps(asdict(some[number // 2 % len(some)])))


if __name__ == "__main__":
    main()
