"""Serves the stand-in model of reader.py on loopback, to try commands with no GPU or key.

python -m tests.prompts.serve [--port 11500] [--errs 0.1]
"""

import argparse
import contextlib
import random
import threading

from tests.models.servers import ModelServer
from tests.prompts.reader import erring


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--errs", type=float, default=0.0, help="the share of replies gone astray")
    options = parser.parse_args()
    model = erring(options.errs, random.Random())
    with ModelServer("ollama", model, models=["stand-in"], key=None, port=options.port) as server:
        print(
            "export XIAO_HEI_RESPONDER=qwen XIAO_HEI_QWEN_MODEL=stand-in",
            f"XIAO_HEI_QWEN_OLLAMA_BASE_URL={server.url}",
            flush=True,
        )
        with contextlib.suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
