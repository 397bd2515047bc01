# Drafted by tfds-catsdogs. Once it is edited, no draft replaces it. Seal: d8565d2b2a1405a3 2
# Build with fixes= or --fixes. To accept a suggestion, take away the # before it.
# 1 of the 6 images in test has a copy or a related image in train (1 with a copy).

exclude:
  - "train/cat/blank.jpg"  # blank
  # - "train/cat/\"a\": #<img src=x onerror=alert(1)> & 'é😀\u2028.jpg"  # label conflict: its copy train/no/1.jpg has no
  # - "train/no/1.jpg"  # label conflict: its copy train/cat/"a": #<img src=x onerror=alert(1)> & 'é😀\u2028.jpg has cat

relabel:
  "train/cat/\"a\": #<img src=x onerror=alert(1)> & 'é😀\u2028.jpg": "no"  # label conflict: its copy train/no/1.jpg has no
  # "train/no/1.jpg": "cat"  # label conflict: its copy train/cat/"a": #<img src=x onerror=alert(1)> & 'é😀\u2028.jpg has cat

rename:
  "cats": "cat"  # nearly the same name

move:
  "train/no/leak.jpg": "test"  # chosen in the page

keep:
  - "train/cat/0.jpg"  # chosen in the page
  - "train/cat/twice.jpg"  # chosen in the page
  - "train/no/leak.jpg"  # chosen in the page
