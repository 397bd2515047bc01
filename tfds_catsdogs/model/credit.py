"""Who made a dataset, and under which licence."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Self


@dataclasses.dataclass(frozen=True)
class Credit:
    title: str = ""
    url: str = ""
    version: str = ""
    license: str = ""
    provider: str = ""
    publisher: str = ""
    """The service that exported it. Alone, it is no credit."""

    sources: Mapping[str, "Credit"] = dataclasses.field(default_factory=dict)
    """By name, for a dataset made of several."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        sources = {name: cls.from_json(part) for name, part in stored.get("sources", {}).items()}
        return cls(**{**stored, "sources": sources})

    @classmethod
    def of_several(cls, sources: Mapping[str, "Credit"]) -> Self:
        """One source's licence never covers another's images."""
        licenses = {name: part.license for name, part in sources.items()}
        each = "; ".join(f"{name}: {text or 'unknown'}" for name, text in licenses.items())
        providers = dict.fromkeys(filter(None, (part.provider for part in sources.values())))
        return cls(
            license=each if len(set(licenses.values())) > 1 else min(licenses.values()),
            provider="; ".join(providers),
            publisher=max(part.publisher for part in sources.values()),
            sources=sources,
        )

    def owners(self) -> set[tuple[str, ...]]:
        """Whose the images are, and on which terms. A new version of an export keeps these."""
        if self.sources:
            return {owner for part in self.sources.values() for owner in part.owners()}
        return {(self.title, re.sub(r"/dataset/\d+$", "", self.url), self.license, self.provider)}

    def description(self) -> str:
        if self.sources:
            texts = {name: part.description() for name, part in self.sources.items()}
            return "\n\n".join(f"{name}: {text}" for name, text in texts.items() if text)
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

    def citation(self, key: str = "export") -> str:
        if self.sources:
            cited = (
                part.citation(f"export_{n}") for n, part in enumerate(self.sources.values(), 1)
            )
            return "\n\n".join(filter(None, cited))
        if not self.title and not self.url:
            return ""
        fields = {
            "title": self.title,
            "url": self.url,
            "note": self.license,
            "publisher": self.publisher,
        }
        lines = [f"  {key} = {{{value}}}" for key, value in fields.items() if value]
        return ",\n".join([f"@misc{{{self.publisher.lower()}_{key}", *lines]) + "\n}"
