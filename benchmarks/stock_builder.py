"""A TFDS builder as its guide would have one written. As a program, it checks with Pillow.

python benchmarks/stock_builder.py FOLDER DATA_DIR
"""

import io
import pathlib
import sys

import tensorflow_datasets as tfds
from PIL import Image


def labelled_files(folder):
    classes = sorted(path for path in pathlib.Path(folder).iterdir() if path.is_dir())
    return [
        (path, label) for label, parent in enumerate(classes) for path in sorted(parent.iterdir())
    ]


class StockBuilder(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder, *, checked, **arguments):
        self.files, self.checked = labelled_files(folder), checked
        super().__init__(**arguments)

    def _info(self):
        label = tfds.features.ClassLabel(num_classes=self.files[-1][1] + 1)
        features = tfds.features.FeaturesDict({"image": tfds.features.Image(), "label": label})
        return tfds.core.DatasetInfo(
            builder=self, features=features, supervised_keys=("image", "label")
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for number, (path, label) in enumerate(self.files):
            data = path.read_bytes()
            if self.checked:
                Image.open(io.BytesIO(data)).load()
            yield number, {"image": data, "label": label}


def stock_build(folder, data_dir, *, checked):
    builder = StockBuilder(folder, checked=checked, data_dir=data_dir)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    return builder


if __name__ == "__main__":
    stock_build(*sys.argv[1:], checked=True)
