"""`python -m xiao_hei_vln.eval_pipeline`, the original stack's name for `xiao-hei eval score`."""

import sys

from xiao_hei_vln.cli.main import main

if __name__ == "__main__":
    main(["eval", "score", *sys.argv[1:]])
