import pytest
from PIL import Image

from tests.helpers import encoded, textured

ODD = 'train/cat/"a": #<img src=x onerror=alert(1)> & \'é😀\u2028.jpg'


@pytest.fixture
def messy(make_source):
    files = {
        f"{split}/{c}/{n}.jpg": encoded(textured(n + 20 * len(c) + 200 * len(split)))
        for split in ("train", "test")
        for c in ("cat", "no")
        for n in range(3)
    }
    files |= {
        "train/cat/twice.jpg": files["train/cat/0.jpg"],
        "train/no/leak.jpg": files["test/no/0.jpg"],
        ODD: files["train/no/1.jpg"],
        "train/cat/blank.jpg": encoded(Image.new("RGB", (128, 96), "grey")),
        "train/cats/9.jpg": encoded(textured(999)),
    }
    return make_source(files)
