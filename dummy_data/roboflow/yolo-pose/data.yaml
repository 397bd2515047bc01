train: ../train/images
val: ../valid/images
kpt_shape: [3, 3]
nc: 2
names: ['cat', 'dog']
