"""A dementia estimate in the scene: the slice that the classifier read, its crops and its Grad-CAM."""

from dataclasses import replace
from typing import Self

from brainrl.classify.dementia.results import TASK, DementiaPrediction
from brainrl.imaging.geometry import nearest_rotation
from brainrl.scene import markups, tables, views
from brainrl.scene.estimates import EstimateNodes
from brainrl.scene.findings import STATUS_COLORS
from brainrl.scene.nodes import Node, Scene, linked, references
from brainrl.scene.studies import StudyNodes, reference_volume
from brainrl.scene.volumes import read_volume, set_window, style_heat_map
from brainrl.targets.hippocampus import HIPPOCAMPUS

SEQUENCES_READ = HIPPOCAMPUS.sequences
FINDER_OPTIONS = {"hippocampus_model": HIPPOCAMPUS.name}
"""The dementia jobs' option for the model that finds the crops, with that model's task."""


class DementiaEstimate(EstimateNodes):
    image = linked("Image")
    """Lies where it belongs in the user's image."""
    gradcam = linked("Gradcam")

    @classmethod
    def all(cls, scene: Scene) -> list[Self]:
        return [one for one in super().all(scene) if one.record["task"] == TASK]

    @classmethod
    def add_prediction(cls, study: StudyNodes, result: DementiaPrediction) -> "DementiaEstimate":
        shares = result.probabilities
        classes: tables.TableColumns = {"class": list(shares), "probability": list(shares.values())}
        estimate = cls.add_probabilities(study, result.to_json(), classes)
        folder, kind = estimate.folder, "slice" if min(result.image.array.shape) == 1 else "volume"
        estimate.image = study.add_volume(folder, f"{folder.name} {kind}", result.image)
        set_window(estimate.image, 0, 1.15)  # White matter is 1.
        estimate.gradcam = style_heat_map(study.add_volume(folder, f"{folder.name} Grad-CAM", result.gradcam))
        for label, box in result.crops.items():
            own = study.frame.box(box)
            # The alignment shears a crop by a few degrees, and an ROI has right angles.
            own = replace(own, axes_ras=nearest_rotation(own.axes_ras))
            roi = markups.add_fixed_box(
                folder, f"{folder.name} {label} crop", own, STATUS_COLORS["unreviewed"]
            )
            estimate.table.AddNodeReferenceID("BrainRL.Crop", study.frame.adopt(roi).GetID())
        return estimate

    @property
    def crops(self) -> list[Node]:
        return references(self.table, "BrainRL.Crop")

    def as_prediction(self) -> DementiaPrediction | None:
        """Rebuilt from the nodes, for a picture. None if one of them was deleted."""
        record = self.record
        if not (self.image and self.gradcam and len(self.crops) == len(record["crops"])):
            return None
        labels = [one["label"] for one in record["crops"]]
        crops = dict(zip(labels, map(markups.read_box, self.crops), strict=True))
        images = {"image": read_volume(self.image), "gradcam": read_volume(self.gradcam)}
        return DementiaPrediction.from_json(record, crops=crops, **images)

    def show(self, gradcam: bool = True) -> None:
        """The coronal view turns to the classifier's slice, and the others cross it at a hippocampus."""
        scene = self.table.GetScene()
        if source := reference_volume(self.volumes):
            views.show_image(source)
        if self.image:
            views.show_slice(self.image)
        views.show_overlay(scene, self.gradcam if gradcam and self.record["prediction"] else None)
        for crop in self.crops:
            views.set_visible(crop, True)
        if self.crops:
            views.center_views(scene, markups.read_box(self.crops[0]).center_ras_mm, pan=False)

    def hide(self, image: Node | None) -> None:
        """Show `image` in place of the slice, which must not stay among another patient's images."""
        scene = self.table.GetScene()
        for crop in self.crops:
            views.set_visible(crop, False)
        if views.is_shown(self.gradcam):
            views.show_overlay(scene, None)
        if image and views.is_shown(self.image):
            views.show_image(image)
