train: ../train/images
val: ../valid/images
nc: 2
names: ['cat', 'dog']
