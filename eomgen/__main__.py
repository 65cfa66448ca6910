"""`python -m eomgen`."""

import sys

from eomgen.cli import main

if __name__ == "__main__":
    sys.exit(main())
