"""spark-submit [SPARK OPTIONS] jobs/wiki.py DUMP... [the options of `honspark wiki score`]"""

import sys

from honspark.interfaces.cli.main import main

if __name__ == "__main__":
    main(["wiki", "score", "--engine", "spark", "--store", *sys.argv[1:]])
