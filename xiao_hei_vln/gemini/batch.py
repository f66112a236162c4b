"""`python -m xiao_hei_vln.gemini.batch`: `xiao-hei eval predict` with Gemini."""

import sys

from xiao_hei_vln.cli.main import main

if __name__ == "__main__":
    main(["eval", "predict", "--responder", "gemini", *sys.argv[1:]])
