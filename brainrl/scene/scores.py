"""A run's scores against the user's annotation, and that annotation as the engine takes it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from brainrl.errors import InputError
from brainrl.results import box_from_json
from brainrl.scene import tables
from brainrl.scene.frames import ResultFrame
from brainrl.scene.markups import read_drawn_box
from brainrl.scene.nodes import MAIN_NODE, TABLE, Node, NodeGroup, recorded, references
from brainrl.scene.runs import RunNodes
from brainrl.scene.segments import read_annotation
from brainrl.targets.target import Target

_OUTCOME_COLUMNS = ("kind", "number", "verdict", "side", "height_mm", "iou")
# One study gives no interval, and too few lesions for the breakdown by size.
_AUTONOMOUS = ("counts", "precision", "recall", "iou_of_found", "center_error_mm")


def read_reference(nodes: Sequence[Node], image: Node, target: Target) -> dict[str, Any]:
    """One mask, or any number of ROIs, as arguments of the scoring jobs."""
    if not nodes:
        raise InputError(
            "No reference is chosen. Choose a segmentation, a label map or boxes under Evaluate."
        )
    if len(nodes) > 1 or nodes[0].IsA("vtkMRMLMarkupsNode"):
        return {"reference": [read_drawn_box(node) for node in nodes]}
    return dict(zip(("reference", "segments"), read_annotation(nodes[0], image, target), strict=True))


class Scores(NodeGroup):
    """Kept on a table of the run's folder, so they are saved with the scene."""

    KIND = "Scores"
    table = MAIN_NODE
    metrics: list[dict[str, Any]] = recorded("metrics")
    """Each has a `protocol`, a `metric` and a `value`, which is None where it is not defined.
    For a bilateral target, the protocol is the agent or a baseline, and each also has a `side`."""
    outcomes: list[dict[str, Any]] = recorded("outcomes")
    """Findings and missed lesions, failures first. Then the slices on which the 2D agent failed."""
    min_confidence: float = recorded("threshold")

    @classmethod
    def of(cls, run: RunNodes) -> "Scores | None":
        table = run.table.GetNodeReference("BrainRL.Scores")
        return cls(table) if table else None

    @staticmethod
    def remove_from(run: RunNodes) -> None:
        for node in (*references(run.table, "BrainRL.Outcomes"), *references(run.table, "BrainRL.Scores")):
            node.GetScene().RemoveNode(node)

    @classmethod
    def write(
        cls,
        run: RunNodes,
        frame: ResultFrame,
        result: dict[str, Any],
        numbers: Sequence[int],
        threshold: float,
    ) -> "Scores":
        """`result` is what the target's scoring job returned for the findings with these `numbers`."""
        outcomes = [
            {
                "kind": kind,
                "number": number,
                "verdict": entry["verdict"],
                "side": entry.get("side") or run.side(box_from_json(entry)),
                "iou": None if kind == "slice" and entry["verdict"] == "false" else entry["iou"],
                "height_mm": entry["center_ras_mm"][2],
                "center_mm": frame.point(entry["center_ras_mm"]).tolist(),
            }
            for kind, number, entry in _entries(result, numbers)
        ]
        outcomes.sort(key=lambda one: (one["kind"] == "slice", one["verdict"] not in ("false", "missed")))
        metrics = result["metrics"] if "metrics" in result else list(_metrics(result))
        scores = cls(_write(run, "Scores", metrics, list(metrics[0])))
        _write(run, "Outcomes", outcomes, _OUTCOME_COLUMNS)
        scores.annotate(metrics=metrics, outcomes=outcomes, threshold=threshold)
        return scores


def _write(run: RunNodes, role: str, rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Node:
    name = f"{run.folder.name} {role.lower()}"
    table = run.folder.referenced(run.table, f"BrainRL.{role}", TABLE, name)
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
