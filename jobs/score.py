"""spark-submit [SPARK OPTIONS] jobs/score.py ARCHIVE... [the options of `honspark score`]"""

import sys

from honspark.interfaces.cli.main import main

if __name__ == "__main__":
    main(["score", "--engine", "spark", *sys.argv[1:]])
