"""The hippocampus, in T1."""

from brainrl.targets.target import Bilateral, Target, sided_parts

TARGET = HIPPOCAMPUS = Target(
    name="hippocampus",
    plural="hippocampi",
    scope="For research only, not for diagnosis. Trained on T1 scans of adults without focal lesions.",
    sequences=("t1",),
    parts=sided_parts("hippocampus", ("5366008", "Hippocampus")),
    bilateral=Bilateral(
        below_center_mm=14,
        min_mm3=1100,  # Even a severely shrunken hippocampus is larger.
        max_voxel_mm=3.05,  # Volumes hold to 5% up to here. In 5 mm slices they are as much as 15% too small.
        freesurfer=(17, 53),
        name_starts=("hip", "hc"),
        template_range_mm=(-54, 6),
    ),
)
