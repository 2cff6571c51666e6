"""Writes a study and its result as a scene that Slicer opens, with or without the extension."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer

from brainrl.classify.dementia.results import DementiaPrediction
from brainrl.errors import InputError
from brainrl.imaging.geometry import Volume
from brainrl.results import Localization
from brainrl.scene import views
from brainrl.scene.dementia import DementiaEstimate
from brainrl.scene.nodes import Folder
from brainrl.scene.outlines import OutlineNodes
from brainrl.scene.replay import ReplayNodes
from brainrl.scene.runs import RunNodes
from brainrl.scene.studies import StudyNodes
from brainrl.scene.volumes import add_volume
from brainrl.segment.results import Segmentation
from brainrl.storage.staging import staged_output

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
    """Slicer's logics with no application, from `slicer-core`. It packs and unpacks bundles in `scratch`."""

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


def write_bundle(
    path: Path, volumes: Mapping[str, Volume], result: Localization | DementiaPrediction
) -> None:
    """Write the `.mrb` file. It is packed beside `path`, never in the system's temporary folder."""
    path = Path(path).absolute()
    with (
        staged_output(path.parent) as staging,
        TemporaryDirectory(dir=staging) as scratch,
        closing(StandaloneScene(Path(scratch))) as standalone,
    ):
        scene = standalone.scene
        top = Folder.top(scene)
        study = StudyNodes.of({name: add_volume(top, name, volume) for name, volume in volumes.items()})
        views.show_study(study.reference)
        for view in standalone.slices.values():
            view.FitSliceToAll()
        if isinstance(result, DementiaPrediction):
            DementiaEstimate.add_prediction(study, result).show()
        else:
            _add_result(study, result)
        if not scene.WriteToMRB(str(staging / path.name)):
            raise InputError("the scene could not be written; the disk may be full", about=path)


def _add_result(study: StudyNodes, result: Localization) -> None:
    scene, boxes = study.reference.GetScene(), [finding.box for finding in result.findings]
    if isinstance(result, Segmentation):
        OutlineNodes.add(study, result)
        boxes += [lesion.box for lesion in result.lesions]
        result = replace(result, prepared={})
    if result.findings or not isinstance(result, Segmentation):
        run = RunNodes.add(study, result)
        for finding in run.findings:
            views.set_visible(finding.path, True)
            views.set_visible(ReplayNodes.of(finding).box, True)
        views.show_overlay(scene, None if isinstance(result, Segmentation) else run.gradcam)
    if boxes:
        views.center_views(scene, boxes[0].center_ras_mm, pan=False)
