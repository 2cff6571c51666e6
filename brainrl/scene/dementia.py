"""A dementia estimate in the scene: the slice that the classifier read, its crops and its Grad-CAM."""

from dataclasses import dataclass, replace

from brainrl.classify.dementia.results import TASK, DementiaPrediction
from brainrl.imaging.geometry import nearest_rotation
from brainrl.scene import markups, tables, views
from brainrl.scene.estimates import EstimateNodes, add_probabilities
from brainrl.scene.findings import STATUS_COLORS
from brainrl.scene.nodes import Node, Scene, references, set_references, write_record
from brainrl.scene.studies import StudyNodes, reference_volume, remember_volumes
from brainrl.scene.volumes import read_volume, style_heat_map


@dataclass(frozen=True)
class DementiaEstimate(EstimateNodes):
    @classmethod
    def all_of(cls, scene: Scene) -> list["DementiaEstimate"]:
        return [cls(one.table) for one in EstimateNodes.all(scene) if one.record["task"] == TASK]

    @classmethod
    def add_prediction(cls, study: StudyNodes, result: DementiaPrediction) -> "DementiaEstimate":
        folder = study.add_folder(f"BrainRL {TASK}")
        shares = result.probabilities
        classes: tables.Columns = {"class": list(shares), "probability": list(shares.values())}
        table = add_probabilities(folder, classes, result.reason)
        write_record(table, "Estimate", result.to_json())
        remember_volumes(table, study.volumes)
        kind = "slice" if min(result.image.array.shape) == 1 else "volume"
        image = study.add_volume(folder, f"{folder.name} {kind}", result.image)
        image.GetDisplayNode().AutoWindowLevelOff()
        image.GetDisplayNode().SetWindowLevelMinMax(0, 1.15)  # White matter is 1.
        gradcam = study.add_volume(folder, f"{folder.name} Grad-CAM", result.gradcam)
        style_heat_map(gradcam)
        table.SetNodeReferenceID("BrainRL.Image", image.GetID())
        table.SetNodeReferenceID("BrainRL.Gradcam", gradcam.GetID())
        crops = []
        for label, box in result.crops.items():
            roi = study.frame.adopt(folder.add("vtkMRMLMarkupsROINode", f"{folder.name} {label} crop"))
            own = study.frame.box(box)
            # The alignment shears a crop by a few degrees, and an ROI has right angles.
            markups.write_box(roi, replace(own, axes_ras=nearest_rotation(own.axes_ras)))
            markups.style_outline(roi, STATUS_COLORS["unreviewed"])
            markups.set_editable(roi, False)
            crops.append(roi)
        set_references(table, "BrainRL.Crop", crops)
        return cls(table)

    @property
    def image(self) -> Node | None:
        """Lies where it belongs in the user's image."""
        return self.table.GetNodeReference("BrainRL.Image")

    @property
    def gradcam(self) -> Node | None:
        return self.table.GetNodeReference("BrainRL.Gradcam")

    @property
    def crops(self) -> list[Node]:
        return references(self.table, "BrainRL.Crop")

    def as_prediction(self) -> DementiaPrediction | None:
        """Rebuilt from the nodes, for a picture. None if one of them was deleted."""
        record = self.record
        if not (self.image and self.gradcam and len(self.crops) == len(record["crops"])):
            return None
        labels = [one["label"] for one in record["crops"]]
        return DementiaPrediction(
            image=read_volume(self.image),
            gradcam=read_volume(self.gradcam),
            crops=dict(zip(labels, map(markups.read_box, self.crops), strict=True)),
            sizes={one["label"]: one["template_scaled_size"] for one in record["crops"]},
            **{key: value for key, value in record.items() if key not in ("task", "crops")},
        )

    def show(self, gradcam: bool = True) -> None:
        """The coronal view turns to the classifier's slice, and the others cross it at a hippocampus."""
        scene = self.table.GetScene()
        if source := reference_volume(self.volumes):
            views.show_image(source, [])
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
            views.show_image(image, [])
