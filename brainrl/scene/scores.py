"""A run's scores against the user's annotation, and that annotation as the engine takes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Volume
from brainrl.scene import tables
from brainrl.scene.frames import ReplayFrame
from brainrl.scene.markups import read_drawn_box
from brainrl.scene.nodes import Node, read_record, write_record
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_mask, read_named

_BOX = tuple(Box.__annotations__)
_OUTCOME_COLUMNS = ("kind", "number", "verdict", "side", "height_mm", "iou")
# One study gives no interval, and too few lesions for the breakdown by size.
_AUTONOMOUS = ("counts", "precision", "recall", "iou_of_found", "center_error_mm")


def read_reference(nodes: Sequence[Node], image: Node) -> Volume | list[Box]:
    """One mask, or any number of ROIs."""
    return read_mask(nodes[0], image) if _is_mask(nodes) else [read_drawn_box(node) for node in nodes]


def read_sided_reference(nodes: Sequence[Node], image: Node) -> dict[str, Any]:
    """The same as arguments of the hippocampus jobs, which tell the sides from the segments' names."""
    if not _is_mask(nodes):
        return {"reference": read_reference(nodes, image)}
    return dict(zip(("reference", "segments"), read_named(nodes[0], image), strict=True))


def _is_mask(nodes: Sequence[Node]) -> bool:
    if not nodes:
        raise InputError(
            "No reference is chosen. Choose a segmentation, a label map or boxes under Evaluate."
        )
    return len(nodes) == 1 and not nodes[0].IsA("vtkMRMLMarkupsNode")


@dataclass(frozen=True)
class Scores:
    """Kept on a table of the run's folder, so they are saved with the scene."""

    run: RunNodes
    table: Node

    @classmethod
    def of(cls, run: RunNodes) -> "Scores | None":
        table = run.table.GetNodeReference("BrainRL.Scores")
        return cls(run, table) if table else None

    @classmethod
    def write(
        cls,
        run: RunNodes,
        frame: ReplayFrame,
        result: dict[str, Any],
        numbers: Sequence[int],
        min_confidence: float,
    ) -> "Scores":
        """`result` is what the target's scoring job returned for the findings with these `numbers`."""
        outcomes = [
            {
                "kind": kind,
                "number": number,
                "verdict": entry["verdict"],
                "side": entry.get("side") or run.side(Box(*(np.array(entry[key]) for key in _BOX))),
                "iou": None if kind == "slice" and entry["verdict"] == "false" else entry["iou"],
                "height_mm": entry["center_ras_mm"][2],
                "center_mm": frame.point(entry["center_ras_mm"]).tolist(),
            }
            for kind, number, entry in _entries(result, numbers)
        ]
        outcomes.sort(key=lambda one: (one["kind"] == "slice", one["verdict"] not in ("false", "missed")))
        metrics = result["metrics"] if "metrics" in result else list(_metrics(result))
        scores = cls(run, _write(run, "Scores", metrics, list(metrics[0])))
        _write(run, "Outcomes", outcomes, _OUTCOME_COLUMNS)
        write_record(
            scores.table, "Scores", {"metrics": metrics, "outcomes": outcomes, "threshold": min_confidence}
        )
        return scores

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """Each has a `protocol`, a `metric` and a `value`, which is None where it is not defined.

        For the hippocampus, the protocol is the agent or a baseline, and each also has a `side`.
        """
        return read_record(self.table, "Scores")["metrics"]

    @property
    def outcomes(self) -> list[dict[str, Any]]:
        """Findings and missed lesions, failures first. Then the slices on which the 2D agent failed."""
        return read_record(self.table, "Scores")["outcomes"]

    @property
    def min_confidence(self) -> float:
        return read_record(self.table, "Scores")["threshold"]

    def remove(self) -> None:
        for node in filter(None, [self.run.table.GetNodeReference("BrainRL.Outcomes"), self.table]):
            node.GetScene().RemoveNode(node)


def _write(run: RunNodes, role: str, rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Node:
    name = f"{run.folder.name} {role.lower()}"
    table = run.folder.referenced(run.table, f"BrainRL.{role}", "vtkMRMLTableNode", name)
    return tables.write_table(table, tables.as_columns(rows, names))


def _entries(result: dict[str, Any], numbers: Sequence[int]) -> Iterator[tuple[str, int, dict[str, Any]]]:
    autonomous = result.get("autonomous", result)
    for number, entry in zip(numbers, autonomous["findings"], strict=True):
        yield "finding", number, entry
    for number, entry in enumerate(autonomous["lesions"], 1):
        if entry["verdict"] == "missed":
            yield "lesion", number, entry
    for number, entry in enumerate(result.get("oracle_conditioned", {}).get("failures", ()), 1):
        yield "slice", number, entry


def _metrics(result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    autonomous = {name: result["autonomous"]["metrics"][name] for name in _AUTONOMOUS}
    oracle = result["oracle_conditioned"]["metrics"]["all_regions"]
    for protocol, figures in (("autonomous", autonomous), ("oracle-conditioned", oracle)):
        for name, figure in {**figures["counts"], **figures}.items():
            if name not in ("counts", "scans", "by_size"):
                value = figure["value"] if isinstance(figure, dict) else figure
                yield {"protocol": protocol, "metric": name, "value": value}
