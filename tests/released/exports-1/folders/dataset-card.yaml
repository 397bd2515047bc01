# Written by tfds-catsdogs, which reads it again. The fixes are already applied.
task: classification
classes:
- 1 euro
- Unlabeled
credit: {}
