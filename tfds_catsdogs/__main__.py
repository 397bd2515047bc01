import sys

from tfds_catsdogs.cli.main import main

sys.exit(main())
