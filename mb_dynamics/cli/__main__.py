import sys

from mb_dynamics.cli.main import main

sys.exit(main())
