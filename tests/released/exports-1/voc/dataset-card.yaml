# Written by tfds-catsdogs, which reads it again. The fixes are already applied.
task: detection
classes:
- 1 euro
- Unlabeled
credit: {}
