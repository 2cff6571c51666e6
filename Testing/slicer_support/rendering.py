"""Slicer's real slice view, drawn offscreen by its displayable managers."""

import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

_MANAGERS = (
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLSegmentationsDisplayableManager2D",
)


class SliceView:
    def __init__(self, standalone, name, size=(400, 400)):
        vtk.vtkMapper.SetResolveCoincidentTopologyToPolygonOffset()  # As the application does.
        self.logic = standalone.slices[name]
        self.node = self.logic.GetSliceNode()
        self.logic.ResizeSliceNode(*size)
        self._window, renderer = vtk.vtkRenderWindow(), vtk.vtkRenderer()
        self._window.SetOffScreenRendering(True)
        self._window.SetSize(*size)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self._window)
        renderer.GetActiveCamera().ParallelProjectionOn()
        self._mapper, self._actor = vtk.vtkImageMapper(), vtk.vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._actor.SetMapper(self._mapper)
        self._actor.GetProperty().SetDisplayLocationToBackground()
        renderer.AddViewProp(self._actor)
        self._group = slicer.vtkMRMLDisplayableManagerGroup()
        self._group.SetRenderer(renderer)
        for class_name in _MANAGERS:
            manager = getattr(slicer, class_name)()
            manager.SetMRMLApplicationLogic(standalone.application)
            self._group.AddDisplayableManager(manager)
        self._group.SetMRMLDisplayableNode(self.node)

    def picture(self):
        """[row, column, RGB], top row first."""
        self._mapper.SetInputConnection(self.logic.GetImageDataConnection())
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self._window)
        grabber.ReadFrontBufferOff()
        grabber.Update()
        width, height = self._window.GetSize()
        return (
            vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
            .reshape(height, width, 3)[::-1]
            .copy()
        )

    def close(self):
        self._group.SetMRMLDisplayableNode(None)
        self._window.Finalize()
