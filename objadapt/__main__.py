"""``python -m objadapt`` runs the command line."""

import sys

from objadapt.cli import main

if __name__ == "__main__":
    sys.exit(main())
