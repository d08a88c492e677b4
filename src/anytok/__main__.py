"""`python -m anytok`."""

import sys

from anytok.cli import main

if __name__ == "__main__":
    sys.exit(main())
