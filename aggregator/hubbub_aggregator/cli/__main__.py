import sys

from hubbub_aggregator.cli import main

sys.exit(main())
