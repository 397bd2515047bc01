# Written by tfds-catsdogs, which reads it again. The fixes are already applied.
task: multi_label
classes:
- 1 euro
- Unlabeled
credit: {}
