"""A grade or survival estimate in the scene: its probabilities, features and SHAP values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from brainrl.classify.results import Prediction
from brainrl.imaging.labels import segments_of
from brainrl.imaging.reference import as_reference
from brainrl.scene import tables
from brainrl.scene.nodes import Folder, Node, Scene, has_record, nodes_of_class, read_record, write_record
from brainrl.scene.segments import style_segments, write_segments
from brainrl.scene.studies import StudyNodes, remember_volumes, remembered_volumes

_TABLE = "vtkMRMLTableNode"


@dataclass(frozen=True)
class EstimateNodes:
    """`table` has one row per class."""

    table: Node

    @classmethod
    def all(cls, scene: Scene) -> list["EstimateNodes"]:
        return [cls(node) for node in nodes_of_class(scene, _TABLE) if has_record(node, "Estimate")]

    @classmethod
    def add(cls, study: StudyNodes, result: Prediction, mask: Node | None) -> "EstimateNodes":
        """`mask` is the node that was measured. Without one, the result's own mask is added."""
        folder = study.add_folder(f"BrainRL {result.task}")
        classes: dict[str, list[Any]] = {
            "class": [result.class_names[name] for name in result.probabilities],
            "probability": list(result.probabilities.values()),
            "in the training cohort": list(result.cohort_probabilities.values()),
        }
        if result.age_only:
            classes["from age alone"] = list(result.age_only.values())
        table = add_probabilities(folder, classes, result.reason)
        write_record(table, "Estimate", result.to_json())
        remember_volumes(table, study.volumes)

        why = result.explanation
        columns: tables.Columns = {
            "feature": why.features,
            "value": why.feature_values,
            **({} if result.reason else {"SHAP": why.shap_values}),
        }
        features = tables.write_table(folder.add(_TABLE, f"{folder.name} features"), columns)
        table.SetNodeReferenceID("BrainRL.Features", features.GetID())
        if mask is None and result.mask:
            mask = study.add_segmentation(folder, f"{folder.name} tumor")
            parts = segments_of(as_reference(result.mask).regions)
            style_segments(write_segments(mask, study.frame.volume(result.mask), parts))
        table.SetNodeReferenceID("BrainRL.Mask", mask.GetID() if mask else None)
        return cls(table)

    @property
    def record(self) -> dict[str, Any]:
        """As in the command line's `result.json`."""
        return read_record(self.table, "Estimate")

    @property
    def volumes(self) -> dict[str, Node]:
        return remembered_volumes(self.table)

    @property
    def features(self) -> Node | None:
        return self.table.GetNodeReference("BrainRL.Features")

    @property
    def mask(self) -> Node | None:
        return self.table.GetNodeReference("BrainRL.Mask")


def add_probabilities(folder: Folder, classes: tables.Columns, reason: str | None) -> Node:
    """Where no estimate can be made, the table has the `reason` in their place."""
    table = folder.add(_TABLE, f"{folder.name} probabilities")
    return tables.write_table(table, {"no estimate": [reason]} if reason else classes)


def add_radiomics(study: StudyNodes, row: Mapping[str, float]) -> Node:
    """A table of `study_radiomics`' row, with one column for each sequence and region."""
    columns: dict[str, dict[str, float]] = {}
    for key, value in row.items():
        sequence, region, feature = key.split("_", 2)
        columns.setdefault(f"{sequence} {region}", {})[feature] = value
    names = list(next(iter(columns.values())))
    values = {title: [column.get(name) for name in names] for title, column in columns.items()}
    folder = study.add_folder("BrainRL radiomics")
    return tables.write_table(folder.add(_TABLE, folder.name), {"feature": names, **values})
