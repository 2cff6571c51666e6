"""What tests need in place of the Slicer application. The scene, its logics and the worker are real."""
