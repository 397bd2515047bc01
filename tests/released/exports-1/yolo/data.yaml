train: train/images
task: detect
nc: 2
names:
- 1 euro
- Unlabeled
