site_name: tfds-catsdogs
site_description: Class folders, Roboflow exports and TFRecords as TensorFlow Datasets
use_directory_urls: false
hooks: [docs/site_hooks.py]
exclude_docs: /site_hooks.py

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The site then loads nothing from other hosts.
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

nav:
  - Overview: index.md
  - install.md
  - recipes.md
  - Bringing data in: [folders.md, roboflow.md, tfrecords.md, rows.md, builder.md, tfds.md]
  - Checking and fixing: [report.md, review.md, changing.md]
  - Training and scoring: [training.md, augmentation.md, segmentation.md, predicting.md, scoring.md]
  - Sharing: [export.md, catalog.md]
  - Speed and scale: [performance.md, scaling.md]
  - Reference: [options.md, api.md]
  - Development: [CONTRIBUTING.md, architecture.md]
