"""The words by which people's folders, files, columns and record keys are understood.

Names that a format prescribes, such as `data.yaml`, stand in its reader.

Words are in lower case. Column titles are also without spaces and punctuation, as `column_key`
leaves them. A set is matched whole; a pattern's own comment says where it is applied.
"""

import re


def _words(text: str) -> set[str]:
    return set(text.split())


# ---- Splits

ENGLISH_SPLITS = {
    **dict.fromkeys(_words("train training trn trainval"), "train"),
    **dict.fromkeys(_words("val valid validation validate dev eval evaluation"), "validation"),
    **dict.fromkeys(_words("test testing tst"), "test"),
}
# Chinese, Japanese, Korean, Spanish, Portuguese, French, German and Russian, here and below.
_TRAIN = """训练 訓練 学習 トレーニング 훈련 학습 entrenamiento treino treinamento entraînement
    entrainement apprentissage trainings обучение обучающая обучающие тренировка тренировочная"""
_VALIDATION = """验证 驗證 検証 評価 バリデーション 검증 평가 validación validacion validação
    validacao validierung validierungs валидация валидационная валидационные проверочная"""
_TEST = "测试 測試 テスト 테스트 prueba pruebas teste тест тестовая тестовые тестирование"
SPLITS = {
    **ENGLISH_SPLITS,
    **dict.fromkeys(_words(_TRAIN), "train"),
    **dict.fromkeys(_words(_VALIDATION), "validation"),
    **dict.fromkeys(_words(_TEST), "test"),
}
SPLIT_FILLER = _words(
    """dataset data set sets image images img imgs seg split dir files pics photos
    集 数据 數據 資料 图片 图像 样本 用 データ セット 画像 용 데이터 세트 셋 이미지
    conjuntode datosde dadosde donnéesde donnéesd daten bilder выборка данные"""
)
"""They may stand around the word of a split's folder: `seg_train`, `训练集`."""
SPLIT_LIST_FILLER = re.compile(
    r"\b(lists?|sets?|images?|imgs?|files?|data|ids?|splits?|labels?|names?)\b"
)
OTHER_SPLIT_CELLS = {"publictest": "validation", "privatetest": "test", "holdout": "test"}

# ---- Folders

IMAGE_FOLDERS = _words(
    "images image imgs img data photos pictures pics 图片 图像 画像 이미지 imagenes imágenes "
    "imagens bilder изображения"
)
FOLDERS_BESIDE_IMAGES = _words("annotations masks labels thumbnails thumbs segmentations")
IMAGES_ROLE = re.compile(r"(jpeg)?(images?|imgs?)", re.I)
TARGETS_ROLE = re.compile(r"(mask|label|annotation|segmentation|gt|ground.?truth)s?", re.I)
PIECE_FOLDER = re.compile(r".*(fold|part|batch|chunk|shard|images?|imgs?|folder)[ _-]*\d+", re.I)
"""It holds a share of the images, whatever they show."""
COPY_FOLDER = re.compile(r"(.+?)([ _-]+(copy|backup|old|bak)( ?\(?\d+\)?)?| \(\d+\))", re.I)
DATASET_FOLDER = re.compile(r"data|(.*[ _-])?(data[ _-]?sets?|数据集)", re.I)
PROJECT_FOLDER = re.compile(
    r"(doc|fig|figure|asset|tool|script|example|sample|demo|result|output|plot|img|image|static|"
    r"media|notebook|logo|screenshot|resource|readme\w*)s?",
    re.I,
)
UNLABELLED = _words("unlabeled unlabelled")
UNLABELLED_IN_TEST = {*UNLABELLED, "unknown"}

# ---- File names

CAMERA_NAME = re.compile(
    r"(img|images?|dsc[nf]?|pxl|p|dji|gopr|mvimg|vid|photos?|pic|pictures?|frames?|scan|file|"
    r"screen ?shot|whatsapp image|download|untitled|sample|train|test|val|valid)([\W\d_].*)?",
    re.I,
)
TIMESTAMP = re.compile(
    r"(?<![a-z\d])((19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])|1[2-9]\d{8})", re.I
)
PAPERWORK = re.compile(
    r"readme|licen[cs]e|copying|credits|attribution|checksum|md5|sha\d|changelog|requirements|"
    r"\blog\b",
    re.I,
)
MODEL_OUTPUT = re.compile(r"submission|predictions?\b", re.I)
LABEL_FILE = re.compile("label|annot|truth|target|标签|标注|ラベル", re.I)
EXPORT_FILES = _words(
    "_annotations.coco.json _annotations.createml.json _annotations.csv _annotations.txt "
    "_darknet.labels"
)
HARMLESS_SIDECARS = _words(".xmp .aae .thm .mov .mp4 .tfw .jgw .pgw .psd .bak")
"""Photo tools and downloaders leave these, and they label nothing."""

# ---- Columns

FILE_COLUMNS = _words(
    """file filename filenames filepath filepaths fname path name id image images imageid imagename
    imagepath imagefile img imgid imgname imgpath idcode picture
    文件 文件名 檔名 路径 图片 图片名 图片名称 图片路径 图像 ファイル ファイル名 画像 画像名 パス
    파일 파일명 파일이름 이미지 경로 archivo imagen ruta arquivo imagem caminho fichier chemin
    datei dateiname bild pfad файл имяфайла изображение путь"""
)
LABEL_COLUMNS = """label labels class classname labelname classes category breed species target
    diagnosis dx tags tag classid labelid categoryid y
    标签 標籤 类别 類別 分类 ラベル クラス カテゴリ 分類 라벨 레이블 클래스 분류 etiqueta clase
    categoría categoria rótulo rotulo classe étiquette etiquette catégorie categorie klasse
    kategorie метка класс категория""".split()
"""The likeliest first."""
CLASS_COLUMNS = [title for title in LABEL_COLUMNS if title not in ("target", "y")]
TAG_COLUMNS = _words("labels classes tags genres genre categories attributeids keywords")
SPLIT_COLUMNS = _words(
    """split splits subset set dataset datasplit partition phase usage stage fold isvalid isval
    istrain istraining istest traintest
    划分 数据集 分割 분할 conjunto partición divisão ensemble aufteilung выборка"""
)
CAPTION_COLUMNS = _words("caption captions text prompt description sentence comment")
QUANTITY = re.compile(
    r"\b(age|score|price|count|weight|angle|rating|mos|value|steering|speed|mass|length|bmi|year|"
    r"temperature|distance|area|quality|probability|yaw|pitch|roll|boneage|pawpularity)s?\b"
)
"""Searched for in the words of a title."""
MOST_GRADES = 10
"""Up to this many whole numbers are grades, which serve well as classes."""
HOUSEKEEPING_COLUMN = re.compile(
    r"(original|source|img|image|file|photo|flickr)?(url|link|author|owner|photographer|credit|"
    r"licen[cs]e(url)?|copyright|source|width|height|size|bytes|channels|format|mode|ext|extension|"
    r"md5|sha\d*|hash|checksum|date\w*|time\w*|created\w*|modified\w*|index|idx|id|name|path|"
    r"unnamed\d*)|"
)
"""It describes the file, and not what the image shows."""
BOX_COLUMNS = [
    _words(titles)
    for titles in """xmin ymin, x1 y1 x2 y2, x y w h, x y width height, left top, xtl ytl,
    xcenter ycenter, bboxx1, bboxx, bbox, bboxes, boxes, box, encodedpixels, regionshapeattributes,
    objects, predictionstring, segmentation, polygon, rle""".split(",")
]
"""Each set of titles gives places in the image."""
FLAG_CELLS = {"true": True, "yes": True, "false": False, "no": False, "": False}
BLANK_CELLS = {"", *_words("na n/a nan null none")}

# ---- Keys of records

IMAGE_KEYS = _words("image img images picture photo pixels encoded jpeg jpg png")
WEAK_IMAGE_KEYS = _words("data raw x input feature features")
NOT_IMAGE_KEYS = _words(
    "mask segmentation label labels annotation object embedding thumbnail target"
)
HEIGHT_KEYS = _words("height h rows nrows")
WIDTH_KEYS = _words("width w cols ncols columns")
SHAPE_KEYS = _words("shape size dims")
CHANNEL_KEYS = _words("channels channel depth nchannels")
LABEL_KEYS = [
    {"label", "labels", "lbl"},
    {"class", "classes", "cls"},
    {"target", "category", "y"},
]
NOT_LABEL_KEYS = {
    *HEIGHT_KEYS, *WIDTH_KEYS, *SHAPE_KEYS, "depth", "channels", "channel", "format", "filename",
    "file", "path", "colorspace", "bbox", "object", "mask", "segmentation", "num", "sha", "dtype",
}  # fmt: skip
ID_KEYS = _words("id index idx key name split fold")
MASK_KEYS = _words("mask masks segmentation seg annotation label labels gt target")
NUMBER_KEYS = _words("label labels target targets y landmarks marks keypoints")
TARGET_KEYS = {
    *MASK_KEYS, *NUMBER_KEYS, "class", "classes", "category", "bbox", "bboxes", "box", "boxes",
    "xmin", "caption", "captions", "text", "digits", "transcript",
}  # fmt: skip
HOUSEKEEPING_KEYS = {*HEIGHT_KEYS, *WIDTH_KEYS, *SHAPE_KEYS, "format", "path", "filename", "name"}
NOT_NUMBER_KEYS = _words("bbox box boxes object objects embedding features weight")
FILE_NAME_KEY = re.compile(r"(image[/_]?)?(file_?name|file_?path|path)|image[/_]name|fname", re.I)

# ---- Masks, class lists and label files. Most are alternatives for a pattern.

MASK_WORDS = (
    "mask|segmentation|segment|segmap|seg|semantic|label|lbl|annotation|annot|anno|ann|groundtruth|"
    "truth|gtfine|gtcoarse|gt|trimap|manual|target|alpha|matte|matting|instance"
)
IMAGE_WORDS = "jpegimage|image|img|photo|picture|frame|input|original|raw|rgb|sat|leftimg8bit|data"
FURTHER_MASK_WORDS = (
    "class|object|instance|color|colour|ids|id|ground|png|jpg|bin|binary|lesion|train"
)
OBJECT_MASKS = re.compile("object|instance")
NOT_CLASS_MASKS = re.compile(r"object|instance|visuali[sz]|colou?r|overlay|preview|aug")
CLASS_LIST_NAME = re.compile(
    r"_?(class(es)?|labels?|synsets?|categories|codes|id2label|batches meta)"
    r"( ?(names?|lists?|dict|map|colou?rs?|words|seg))*\.(txt|csv|json|names)"
)
PACKED_LABELS_NAME = re.compile(
    r"label|lbl|target|idx[12]?\b|(\b|_)y(\b|_)|\.(csv|tsv|np[yz])\b", re.I
)
VOID_CLASSES = ("void", "ignore", "ignored", "__ignore__", "unlabeled", "unlabelled")
BACKGROUND_CLASSES = _words("background bg _background_ __background__")
# In VIA. The surer words come first.
CLASS_ATTRIBUTES = (
    {"class", "classes", "classname", "label", "labels", "category", "categories"},
    {"name", "names", "type", "object", "objects", "objectname", "objecttype", "species"},
)
VOC_FOLDERS = _words("annotations annotation annots xml xmls labels jpegimages images")
YOLO_FOLDERS = _words("images image imgs img jpegimages labels label annotations txt")
BACKGROUND_FOLDER = re.compile(r"(^|/)(backgrounds?|negatives?|bg|empty)(_images)?/", re.I)
RECORD_CLASS_LISTS = ("labels.txt", "classes.txt", "class_names.txt")
