"""From a .tflite model to the IR, and from a program to a file for TensorFlow Lite Micro."""
