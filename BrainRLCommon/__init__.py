"""What the two Slicer modules share: the workers, the settings, and the parts of their logic and panels."""

# Dependencies load first, and Add Data prefers the reader that loaded first. With Segmentations here it would
# open every .nii.gz as a segmentation, and with Sequences every .mrb as a sequence.
SLICER_MODULES = ["Volumes"]
