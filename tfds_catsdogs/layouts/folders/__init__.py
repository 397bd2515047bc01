"""Class folders, labels in file names, and labels in a CSV."""
