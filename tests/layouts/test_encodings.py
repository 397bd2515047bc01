"""Text and file names from Windows in other languages."""

import os
import tarfile
import warnings
import zipfile

import pytest

from tests.helpers import encoded, labels, picture, write
from tfds_catsdogs import DatasetError, prepare

CLASSES = {
    "gbk": ["猫", "狗"],  # The first is also valid UTF-8.
    "cp932": ["表面", "ソファ"],  # Each has a backslash as a second byte.
    "cp949": ["고양이", "개"],
    "cp1251": ["кошка", "собака"],
}


def windows_zip(path, files, encoding):
    class Entry(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits & ~0x800  # Not marked as UTF-8.

    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            (entry := Entry(name)).create_system = 0
            archive.writestr(entry, content or encoded(picture(name)))
    return path


def classes(source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        return {label for _, label in labels(prepare(source, **options)).values()}


def with_table(folder, names, encoding):
    rows = "".join(f"{n}.jpg,{name}\r\n" for n, name in enumerate(names))
    table = f"file,label\r\n{rows}".encode(encoding)
    return write(folder, {"0.jpg": None, "1.jpg": None, "labels.csv": table})


@pytest.mark.parametrize(("encoding", "names"), CLASSES.items())
def test_a_code_page_warns_until_it_is_given(tmp_path, encoding, names):
    folders = dict.fromkeys(f"{name}/{n}.jpg" for name in names for n in range(2))
    unpacked = write(
        tmp_path / "unpacked",
        {os.fsdecode(p.encode(encoding)): encoded(picture(p)) for p in folders},
    )
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(unpacked, ".")
    zipped = windows_zip(tmp_path / "a.zip", folders, encoding)
    for source in (
        zipped,
        unpacked,
        tmp_path / "a.tar",
        with_table(tmp_path / "t", names, encoding),
    ):
        with pytest.warns(UserWarning, match="The classes read: .*encoding="):
            prepare(source)
        assert classes(source, encoding=encoding) == set(names)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("encoding", [None, "gbk", "cp1251"])
def test_unicode_is_read_as_such_whatever_the_option(tmp_path, saved_as, encoding):
    assert classes(with_table(tmp_path, ["猫", "狗"], saved_as), encoding=encoding) == {"猫", "狗"}


def test_western_text_is_still_read_rightly(tmp_path):
    with pytest.warns(UserWarning, match="windows-1252.*bébé"):
        builder = prepare(with_table(tmp_path, ["bébé", "œuf"], "cp1252"))
    assert builder.info.features["label"].names == ["bébé", "œuf"]


def test_a_refusal_names_the_option_where_names_cannot_match(make_source):
    table = "文件名,类别\n图一.jpg,甲\n图二.jpg,乙\n".encode("gbk")
    source = make_source({"图一.jpg": None, "图二.jpg": None, "标签.csv": table})
    with pytest.raises(DatasetError, match=r"标签\.csv.*encoding="):
        prepare(source)
    assert classes(source, encoding="GBK") == {"甲", "乙"}
    with pytest.raises(DatasetError, match="encoding='hex' is not known"):
        prepare(source, encoding="hex")


@pytest.mark.parametrize(
    "folders",
    [
        "训练集 验证集 测试集",
        "学習用 検証データ テスト",
        "훈련 검증 테스트",
        "Entrenamiento Validación Prueba",
        "treino validac\u0327a\u0303o teste",
        "entraînement validation test",
        "Trainingsdaten Validierung Testdaten",
        "обучающая_выборка валидация тест",
    ],
)
def test_split_folders_in_other_languages(make_source, folders):
    source = make_source([f"{split}/{c}/1.jpg" for split in folders.split() for c in "ab"])
    found = labels(prepare(source))
    splits = [found[f"{folder}/a/1.jpg"][0] for folder in folders.split()]
    assert splits == ["train", "validation", "test"]


@pytest.mark.parametrize(
    "header",
    ["文件名,备注,类别,划分", "Datei,Notiz,Klasse,Aufteilung", "файл,заметка,класс,выборка"],
)
def test_column_titles_in_other_languages(make_source, header):
    table = f"{header}\n0.jpg,x,a,train\n1.jpg,y,b,test\n"
    found = labels(prepare(make_source({"0.jpg": None, "1.jpg": None, "t.csv": table})))
    assert found == {"0.jpg": ("train", "a"), "1.jpg": ("test", "b")}


def test_a_russian_zip_has_two_code_pages(tmp_path):
    table = "файл;класс\nфото1.jpg;кошка\nфото2.jpg;собака\n".encode("cp1251")
    files = {"фото/фото1.jpg": None, "фото/фото2.jpg": None, "labels.csv": table}
    source = windows_zip(tmp_path / "a.zip", files, "cp866")
    with pytest.warns(UserWarning, match=r"labels\.csv.*encoding="):
        prepare(source)
    assert classes(source, encoding="cp1251") == {"кошка", "собака"}


@pytest.mark.parametrize("saved_as", ["gbk", "utf-8"])
def test_xml_that_declares_a_code_page(make_source, saved_as):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    content = f"<annotation><object><name>猫</name>{box}</object></annotation>"
    xml = f'<?xml version="1.0" encoding="GB2312"?>{content}'.encode(saved_as)
    builder = prepare(make_source({"1.jpg": None, "1.xml": xml}))
    assert builder.info.features["objects"]["label"].names == ["猫"]


def test_utf16_without_a_mark_that_begins_in_chinese(make_source):
    table = "文件名,label\n0.jpg,a\n".encode("utf-16-le")
    assert classes(make_source({"0.jpg": None, "t.csv": table})) == {"a"}
