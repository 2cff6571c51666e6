"""Slicer's real slice and 3D views, drawn offscreen by their displayable managers."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy


def pixels_of(color, picture):
    """How many pixels have the hue of `color`, lit or shaded."""
    pixels = np.asarray(picture, float).reshape(-1, 3)
    pixels = pixels[pixels.max(axis=1) > 90]
    hues = pixels / pixels.max(axis=1, keepdims=True)
    return int((np.abs(hues - np.divide(color, max(color))).max(axis=1) < 0.12).sum())


class _View:
    def __init__(self, standalone, node, managers, size):
        vtk.vtkMapper.SetResolveCoincidentTopologyToPolygonOffset()  # As the application does.
        self.node = node
        self._window, self._renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(*size)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        self._group = slicer.vtkMRMLDisplayableManagerGroup()
        self._group.SetRenderer(self._renderer)
        for name in managers:
            manager = getattr(slicer, f"vtkMRML{name}")()
            manager.SetMRMLApplicationLogic(standalone.application)
            self._group.AddDisplayableManager(manager)
        self._group.SetMRMLDisplayableNode(node)

    def picture(self):
        """[row, column, RGB], top row first."""
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self._window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        width, height = self._window.GetSize()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(height, width, 3)[::-1].copy()

    def close(self):
        self._group.SetMRMLDisplayableNode(None)
        self._window.Finalize()


class SliceView(_View):
    def __init__(self, standalone, name, size=(400, 400)):
        self.logic = standalone.slices[name]
        self.logic.ResizeSliceNode(*size)
        managers = ("MarkupsDisplayableManager", "SegmentationsDisplayableManager2D")
        super().__init__(standalone, self.logic.GetSliceNode(), managers, size)
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._mapper, self._actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._actor.SetMapper(self._mapper)
        self._actor.GetProperty().SetDisplayLocationToBackground()
        self._renderer.AddViewProp(self._actor)

    def picture(self):
        self._mapper.SetInputConnection(self.logic.GetImageDataConnection())
        return super().picture()


class ThreeDView(_View):
    def __init__(self, standalone, size=(300, 300)):
        node = standalone.scene.AddNewNodeByClass("vtkMRMLViewNode")
        super().__init__(standalone, node, ("ModelDisplayableManager", "MarkupsDisplayableManager"), size)
        self.camera = standalone.scene.AddNewNodeByClass("vtkMRMLCameraNode")
        self._renderer.SetActiveCamera(self.camera.GetCamera())

    def picture(self):
        self._renderer.ResetCameraClippingRange()
        return super().picture()

    def close(self):
        super().close()
        for node in (self.camera, self.node):
            node.GetScene().RemoveNode(node)
