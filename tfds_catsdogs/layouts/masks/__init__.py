"""Images with masks: in parallel folders, or beside them under a suffix."""
