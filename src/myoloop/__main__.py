"""`python -m myoloop`: the `myoloop` command, under a chosen interpreter."""

import sys

from myoloop.cli import main

sys.exit(main())
