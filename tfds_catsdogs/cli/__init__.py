"""The `tfds-catsdogs` command: arguments and printing."""
