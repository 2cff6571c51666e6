"""What a search shows of the brain itself: its surface in 3D, its mask, and the prepared sequences."""

from collections.abc import Mapping

import numpy as np
import slicer
import vtk
from scipy import ndimage
from vtk.util.numpy_support import numpy_to_vtk

from brainrl.imaging.geometry import Volume, translation
from brainrl.imaging.sequences import SEQUENCES
from brainrl.scene.nodes import Folder, Node
from brainrl.scene.segments import BRAIN
from brainrl.scene.studies import StudyNodes
from brainrl.scene.volumes import set_window

_SHOWN_SIGMAS = (-3.0, 5.0)
_STEP = 2
"""Voxels of the mask to one of the surface's grid."""


def add_prepared(parent: Folder, owner: Node, study: StudyNodes, prepared: Mapping[str, Volume]) -> None:
    """The mask is a segmentation, so that it can be corrected and given back as the user's own."""
    if not prepared:
        return
    folder = parent.add_folder("Prepared")
    mask = study.add_mask(folder, f"{parent.name} {BRAIN}", prepared[BRAIN], {1: BRAIN})
    mask.SetDisplayVisibility(False)  # It would cover the findings.
    for name in (name for name in SEQUENCES if name in prepared):
        image = study.add_volume(folder, f"{parent.name} prepared {name}", prepared[name])
        owner.AddNodeReferenceID("BrainRL.Prepared", image.GetID())
        set_window(image, *_SHOWN_SIGMAS)


def add_brain_surface(folder: Folder, study: StudyNodes, brain: Volume) -> Node:
    brain = study.frame.volume(brain)
    coarse = np.pad(brain.array[::_STEP, ::_STEP, ::_STEP] > 0, 2).astype(np.float32)
    image = vtk.vtkImageData()
    image.SetDimensions(coarse.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(ndimage.gaussian_filter(coarse, 1).ravel("F"), deep=True))
    contour = vtk.vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.ComputeScalarsOff()
    contour.SetValue(0, 0.5)
    affine = brain.affine @ np.diag([_STEP, _STEP, _STEP, 1]) @ translation((-2, -2, -2))
    transform = vtk.vtkTransform()
    transform.SetMatrix(slicer.util.vtkMatrixFromArray(affine))
    placing = vtk.vtkTransformPolyDataFilter()
    placing.SetInputConnection(contour.GetOutputPort())
    placing.SetTransform(transform)
    placing.Update()

    node = study.frame.adopt(folder.add("vtkMRMLModelNode", f"{folder.name} brain surface"))
    node.SetAndObservePolyData(placing.GetOutput())
    node.SetSelectable(False)  # Clicks in 3D go through it.
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetColor(0.95, 0.9, 0.85)
    display.SetOpacity(0.25)
    display.SetVisibility2D(False)
    return node
