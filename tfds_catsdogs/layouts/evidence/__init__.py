"""What speaks against reading folders, or names, as classes. Any tree fits that reading.

Each function raises an error that names the file or folder, what it appears to be, and the option
that settles it.
"""
