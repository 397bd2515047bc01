"""Who made a dataset, and under which licence."""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Credit:
    title: str = ""
    url: str = ""
    version: str = ""
    license: str = ""
    provider: str = ""
    publisher: str = ""
    """The service that exported it. Alone, it is no credit."""

    def description(self) -> str:
        if self == Credit(publisher=self.publisher):
            return ""
        title = self.title or f"A {self.publisher} export"
        parts = [
            title + (self.version and f", version {self.version}"),
            self.provider and f"Provided by {self.provider}",
            self.url and f"Source: {self.url}",
            f"Licence: {self.license or 'unknown'}",
        ]
        return ". ".join(filter(None, parts[:2])) + ".\n\n" + "\n\n".join(filter(None, parts[2:]))

    def citation(self) -> str:
        if not self.title and not self.url:
            return ""
        fields = {
            "title": self.title,
            "url": self.url,
            "note": self.license,
            "publisher": self.publisher,
        }
        lines = [f"  {key} = {{{value}}}" for key, value in fields.items() if value]
        return ",\n".join([f"@misc{{{self.publisher.lower()}_export", *lines]) + "\n}"
