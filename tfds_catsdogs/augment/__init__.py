"""The steps that `augment` asks for. Only those that need Keras or TensorFlow import it."""
