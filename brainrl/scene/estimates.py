"""A grade or survival estimate in the scene: its probabilities, features and SHAP values."""

from collections.abc import Mapping
from typing import Any, Self

from brainrl.classify.results import Prediction
from brainrl.imaging.labels import segments_of
from brainrl.imaging.reference import as_reference
from brainrl.scene import tables
from brainrl.scene.nodes import MAIN_NODE, Node, linked
from brainrl.scene.studies import ResultNodes, StudyNodes, remember_volumes


class EstimateNodes(ResultNodes):
    """`table` has one row per class. The record is as the command line's `result.json`."""

    KIND = "Estimate"
    table = MAIN_NODE
    features = linked("Features")
    mask = linked("Mask")

    @classmethod
    def add_probabilities(
        cls, study: StudyNodes, record: dict[str, Any], classes: tables.TableColumns
    ) -> Self:
        """Where no estimate can be made, the table has the reason in their place."""
        folder = study.add_folder(f"BrainRL {record['task']}")
        columns = {"no estimate": [record["reason"]]} if record.get("reason") else classes
        estimate = cls(tables.add_table(folder, f"{folder.name} probabilities", columns))
        estimate.annotate(**record)
        remember_volumes(estimate.table, study.volumes)
        return estimate

    @classmethod
    def add(cls, study: StudyNodes, result: Prediction, mask: Node | None) -> "EstimateNodes":
        """`mask` is the node that was measured. Without one, the result's own mask is added."""
        classes: dict[str, list[Any]] = {
            "class": [result.class_names[name] for name in result.probabilities],
            "probability": list(result.probabilities.values()),
            "in the training cohort": list(result.cohort_probabilities.values()),
        }
        if result.age_only:
            classes["from age alone"] = list(result.age_only.values())
        estimate = cls.add_probabilities(study, result.to_json(), classes)
        folder, why = estimate.folder, result.explanation
        shap = {} if result.reason else {"SHAP": why.shap_values}
        columns: tables.TableColumns = {"feature": why.features, "value": why.feature_values, **shap}
        estimate.features = tables.add_table(folder, f"{folder.name} features", columns)
        if mask is None and result.mask:
            parts = segments_of(as_reference(result.mask).regions)
            mask = study.add_mask(folder, f"{folder.name} tumor", result.mask, parts)
        estimate.mask = mask
        return estimate


def add_radiomics(study: StudyNodes, row: Mapping[str, float]) -> Node:
    """A table of `study_radiomics`' row, with one column for each sequence and region."""
    columns: dict[str, dict[str, float]] = {}
    for key, value in row.items():
        sequence, region, feature = key.split("_", 2)
        columns.setdefault(f"{sequence} {region}", {})[feature] = value
    names = list(next(iter(columns.values())))
    values = {title: [column.get(name) for name in names] for title, column in columns.items()}
    folder = study.add_folder("BrainRL radiomics")
    return tables.add_table(folder, folder.name, {"feature": names, **values})
