"""A scene with Slicer's logics and no application, from the `slicer-core` package."""

from pathlib import Path

import slicer

_LOGICS = {
    "Data": "vtkSlicerDataModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Sequences": "vtkSlicerSequencesLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Plots": "vtkSlicerPlotsLogic",
}
_SLICE_VIEWS = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}


class StandaloneScene:
    """Slicer unpacks and packs scene bundles in `scratch`."""

    def __init__(self, scratch: Path) -> None:
        self.scene = slicer.vtkMRMLScene()
        self.application = slicer.vtkSlicerApplicationLogic()
        self.application.SetMRMLScene(self.scene)
        self.application.SetTemporaryPath(str(scratch))
        self._files = slicer.vtkMRMLRemoteIOLogic()
        self._files.SetMRMLScene(self.scene)
        self._files.GetCacheManager().SetRemoteCacheDirectory(str(scratch))
        self._files.AddDataIOToScene()
        self.logics = {"Colors": slicer.vtkMRMLColorLogic()}
        self.logics |= {name: getattr(slicer, class_name)() for name, class_name in _LOGICS.items()}
        for name, logic in self.logics.items():
            logic.SetMRMLApplicationLogic(self.application)
            logic.SetMRMLScene(self.scene)
            self.application.SetModuleLogic(name, logic)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(self.scene)
        self.slices = {name: self._add_slice_view(name, plane) for name, plane in _SLICE_VIEWS.items()}

    def close(self) -> None:
        """Left to the garbage collector, the hierarchy hangs and the logics follow stale pointers."""
        self.scene.Clear()
        for name in self.logics:
            self.application.SetModuleLogic(name, None)
        for view in self.slices.values():
            view.SetMRMLScene(None)
        for logic in (*self.slices.values(), *self.logics.values()):
            logic.SetMRMLApplicationLogic(None)
        self._files.RemoveDataIOFromScene()

    def _add_slice_view(self, name: str, plane: str) -> "slicer.vtkMRMLSliceLogic":
        logic = slicer.vtkMRMLSliceLogic()
        logic.SetMRMLApplicationLogic(self.application)
        logic.SetMRMLScene(self.scene)
        view = logic.AddSliceNode(name)
        view.SetDefaultOrientation(plane)
        view.SetOrientation(plane)
        view.SetLayoutLabel(name[0])
        view.SetLayoutColor(getattr(view, f"Get{name}Color")())
        return logic
