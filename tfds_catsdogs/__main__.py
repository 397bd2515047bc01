import sys

from _tfds_catsdogs_command import main

sys.exit(main())
