"""The gallery writes its scenes without Slicer's libraries, so Slicer's own reader checks them here."""

import numpy as np
import slicer
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from brainrl.evaluate.examples import Example
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Grid, as_slices, mask_bounds, translation
from brainrl.imaging.preparing.prepare import PreparedStudy
from brainrl.report.gallery import Gallery
from brainrl.scene.markups import read_box
from brainrl.scene.nodes import nodes_of_class
from brainrl.scene.volumes import read_volume


def test_an_entry_opens_on_its_lesion_with_everything_in_place(scene, tmp_path):
    affine = translation((-70, 15, 30))
    affine[:3, :3] = Rotation.from_euler("xyz", (10, -15, 20), degrees=True).as_matrix()
    grid, target = Grid((90, 50, 40), affine), np.array([[50, 10, 8], [72, 24, 18]])
    box = target + np.array([4, 0, 0])
    labels, drawn = np.zeros((2, *grid.shape), np.uint8)
    labels[as_slices(target)] = drawn[as_slices(box)] = 1
    image = np.repeat(labels[..., None], 4, axis=-1).astype(np.float32)
    study = PreparedStudy(image, np.ones(grid.shape, bool), grid, ("t1ce", "flair"))
    gallery = Gallery()
    gallery.add(LabelledCase("a", study, labels), [Example(box, target)], drawn)
    (entry,) = gallery.write(tmp_path)["entries"]

    assert scene.ReadFromMRB(str(tmp_path / entry["scene"]), False)
    named = scene.GetFirstNodeByName
    flair = read_volume(named("flair"))
    bright = flair.grid.box(mask_bounds(flair.array > 128))
    for shown, bounds in (
        (bright, target),
        (read_box(named("Reference box")), target),
        (read_box(named("BrainRL box")), box),
    ):
        assert_allclose(shown.corners_ras_mm, grid.box(bounds).corners_ras_mm, atol=1e-3)
    display = named("BrainRL box").GetDisplayNode()
    assert not display.GetFillVisibility() and display.GetSelectedColor()[2] == 0
    segments = named("Outlines").GetSegmentation()
    assert [segments.GetNthSegment(n).GetName() for n in range(3)] == [
        "BrainRL only",
        "Both",
        "Reference only",
    ]
    extent = [0.0] * 6
    named("Outlines").GetRASBounds(extent)
    assert all(
        low < at < high
        for at, low, high in zip(entry["center_ras_mm"], extent[::2], extent[1::2], strict=True)
    )
    views = nodes_of_class(scene, "vtkMRMLSliceNode")
    assert sorted(view.GetOrientation() for view in views) == ["Axial", "Coronal", "Sagittal"]
    for view in views:
        assert_allclose(
            slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 3], entry["center_ras_mm"], atol=0.01
        )
    for layers in nodes_of_class(scene, "vtkMRMLSliceCompositeNode"):
        assert layers.GetBackgroundVolumeID() == named("flair").GetID()
