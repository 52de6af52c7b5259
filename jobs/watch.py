"""spark-submit [SPARK OPTIONS] jobs/watch.py REGISTRY [the options of `honspark watch`]"""

import sys

from honspark.interfaces.cli.main import main

if __name__ == "__main__":
    main(["watch", "--engine", "spark", *sys.argv[1:]])
