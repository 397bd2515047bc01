"""Croissant metadata for one entry."""

import datetime
import json

from tfds_catsdogs.catalog.entries import Entry


def metadata(entry: Entry, shard_digests: dict[str, str]) -> str:
    import mlcroissant as mlc  # Slow to import.

    def table(name: str, description: str, rows: list[dict[str, str | int]]) -> mlc.RecordSet:
        fields = [
            mlc.Field(
                id=f"{name}/{key}",
                name=key,
                data_types=[mlc.DataType.INTEGER if isinstance(value, int) else mlc.DataType.TEXT],
            )
            for key, value in rows[0].items()
        ]
        data = [{f"{name}/{key}": value for key, value in row.items()} for row in rows]
        return mlc.RecordSet(id=name, name=name, description=description, fields=fields, data=data)

    is_parquet = entry.stored.file_format == "parquet"
    shards = [
        mlc.FileObject(
            id=name,
            name=name,
            description="A TFDS shard of serialised tf.train.Example records; see features.json.",
            content_url=name,
            encoding_formats=[
                "application/x-parquet" if is_parquet else "application/octet-stream"
            ],
            sha256=digest,
        )
        for name, digest in shard_digests.items()
    ]
    splits = entry.manifest.splits
    classes: list[dict[str, str | int]] = [
        {"label": n, "name": c} for n, c in enumerate(entry.manifest.class_names)
    ]
    targets: list[dict[str, str | int]] = [
        {"index": n, "name": t} for n, t in enumerate(entry.manifest.target_names)
    ]
    if classes:
        named = table("classes", "The name of each label.", classes)
    else:
        named = table("targets", "The name of each number in the target.", targets)
    document = mlc.Metadata(
        name=entry.name,
        description="\n\n".join(entry.paragraphs),
        url=entry.link or "index.html",
        version=entry.version,
        license=[entry.license_url or entry.license],
        creators=[mlc.Organization(name=entry.creator)],
        cite_as=entry.citation,
        date_published=datetime.datetime.now(datetime.UTC).replace(microsecond=0, tzinfo=None),
        distribution=shards,
        record_sets=[
            table(
                "splits",
                "The examples in each split.",
                [{"name": s, "examples": splits[s].examples} for s in splits],
            ),
            named,
        ],
    )
    return json.dumps(document.to_json(), indent=2, default=str)
