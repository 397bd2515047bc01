"""The errors and warnings that a user's input can cause."""

from collections.abc import Iterable, Mapping

from tfds_catsdogs.base.messages import printable, printable_lines


class DatasetError(ValueError):
    """Raised when a source, an option or a stored dataset cannot be used.

    The message gives the cause and the remedy, and names the file if one is at fault.
    """

    def __str__(self) -> str:
        return printable_lines(super().__str__())


class LayoutError(DatasetError):
    """It is not clear how a source should be read. The build adds the remedies to the message."""

    def __init__(self, cause: str, options: Iterable[Mapping[str, object]] = ()) -> None:
        super().__init__(cause)
        self.options = list(options)
        """Sets of options that may settle it. Each is tried before it is suggested."""


class SourceNotFoundError(DatasetError, FileNotFoundError):
    """The source does not exist."""


class TooLargeError(DatasetError, MemoryError):
    """The result would not fit in memory."""


class NoOrderError(DatasetError, AttributeError):
    """A shuffled dataset has no `file_paths`."""


class Fault(DatasetError):
    """One file, or one line of it, is bad. Caught by `Ledger.guard`, it costs only that part."""

    def __init__(self, cause: str, path: str = "", line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause = cause
        self.path = path
        self.line = line

    def __str__(self) -> str:
        place = self.path + (f", line {self.line}" if self.line else "")
        return printable(f"{place}: {self.cause}. Fix or remove it." if place else self.cause)


class MissingPicture(Fault):
    """An annotation names an image that the source lacks, or that could be any of several."""

    def __init__(self, cause: str, reference: str) -> None:
        super().__init__(cause)
        self.reference = reference


class LeakWarning(UserWarning):
    """Warns that validation or test images, or duplicates of them, are also used for training.

    Scores on those images will be too high. `report` lists the leaks within a dataset, and
    `evaluate` also gives the scores without them.
    """
