"""spark-submit [SPARK OPTIONS] jobs/screen.py ARCHIVE... [the options of `honspark screen`]"""

import sys

from honspark.interfaces.cli.main import main

if __name__ == "__main__":
    main(["screen", "--engine", "spark", *sys.argv[1:]])
