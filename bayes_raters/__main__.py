"""``python -m bayes_raters`` is the ``bayes-raters`` command."""

import sys

from bayes_raters.cli import main

if __name__ == "__main__":
    sys.exit(main())
