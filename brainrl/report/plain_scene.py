"""A small `.mrb` scene of images, boxes and segments. Unlike `brainrl.scene`, it needs no Slicer library."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from brainrl.imaging.geometry import LPS_TO_RAS, Box, Volume

Color = Sequence[float]

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.3.json#"
)
# Slicer's own views: their plane, color, and the RAS directions of their right, up and normal.
_VIEWS = {
    "Red": ("Axial", "0.952941 0.290196 0.2", [(-1, 0, 0), (0, 1, 0), (0, 0, 1)]),
    "Green": ("Coronal", "0.431373 0.690196 0.294118", [(-1, 0, 0), (0, 0, 1), (0, 1, 0)]),
    "Yellow": ("Sagittal", "0.929412 0.835294 0.298039", [(0, -1, 0), (0, 0, 1), (-1, 0, 0)]),
}


class PlainScene:
    """The views show the first image."""

    def __init__(self) -> None:
        self._root = ElementTree.Element("MRML", version="Slicer 5.0.0 0")
        self._files: dict[str, bytes] = {}
        self._images: list[str] = []

    def add_image(self, name: str, volume: Volume) -> None:
        """`volume` holds gray levels, 0 to 255."""
        display = self._node(
            "VolumeDisplay", "ScalarVolumeDisplay", colorNodeID="vtkMRMLColorTableNodeGrey",
            window=255, level=127.5, autoWindowLevel=0, interpolate=1,
        )  # fmt: skip
        storage = self._stored("VolumeArchetypeStorage", f"{name}.nrrd", _nrrd(volume, {}))
        self._images.append(self._shown("Volume", "ScalarVolume", name, display, storage))

    def add_box(self, name: str, box: Box, color: Color) -> None:
        axes = box.axes_ras.T * (1, 1, np.sign(np.linalg.det(box.axes_ras)))  # An ROI cannot be left-handed.
        center, axes = (LPS_TO_RAS[:3, :3] @ one for one in (box.center_ras_mm, axes))
        roi = {
            "type": "ROI", "roiType": "Box", "coordinateSystem": "LPS", "locked": True,
            "center": center.tolist(), "orientation": axes.ravel().tolist(), "size": box.size_mm.tolist(),
            "controlPoints": [{"position": center.tolist(), "visibility": False}],
        }  # fmt: skip
        content = json.dumps({"@schema": _SCHEMA, "markups": [roi]}).encode()
        display = self._node(
            "MarkupsROIDisplay", color=_spaced(color), selectedColor=_spaced(color), glyphType="Vertex2D",
            glyphScale=1, lineThickness=0.4, outlineOpacity=1,
            fillVisibility="false", handlesInteractive="false", propertiesLabelVisibility="false",
        )  # fmt: skip
        storage = self._stored("MarkupsROIJsonStorage", f"{name}.mrk.json", content)
        self._shown("MarkupsROI", "MarkupsROI", name, display, storage)

    def add_segments(self, name: str, labels: Volume, segments: Mapping[int, tuple[str, Color]]) -> None:
        fields: dict[str, Any] = {"Segmentation_ReferenceImageExtentOffset": "0 0 0"}
        for number, (label, (title, color)) in enumerate(segments.items()):
            described = {
                "ID": f"Segment_{label}",
                "Name": title,
                "Color": _spaced(color),
                "LabelValue": label,
                "Layer": 0,
            }
            described["Extent"] = _spaced([(0, length - 1) for length in labels.array.shape])
            fields |= {f"Segment{number}_{key}": value for key, value in described.items()}
        display = self._node("SegmentationDisplay", Visibility2DFill="false")
        storage = self._stored("SegmentationStorage", f"{name}.seg.nrrd", _nrrd(labels, fields))
        self._shown("Segmentation", "Segmentation", name, display, storage)

    def look_at(self, center_ras_mm: np.ndarray, width_mm: float) -> None:
        presets = {
            f"orientationMatrix{plane}": _spaced(np.transpose(axes)) for plane, _, axes in _VIEWS.values()
        }
        for name, (plane, color, axes) in _VIEWS.items():
            placement = np.vstack([np.column_stack([*axes, center_ras_mm]), (0, 0, 0, 1)])
            single = {"singletonTag": name, "layoutName": name}
            self._node(
                "Slice", id=f"vtkMRMLSliceNode{name}", name=name, **single, **presets,
                layoutLabel=name[0], layoutColor=color, dimensions="256 256 1",
                fieldOfView=_spaced((width_mm, width_mm, 1)), sliceToRAS=_spaced(placement),
                orientation=plane, defaultOrientation=plane, orientationReference=plane,
            )  # fmt: skip
            background = f"backgroundVolume:{self._images[0]};"
            self._node(
                "SliceComposite", id=f"vtkMRMLSliceCompositeNode{name}", **single, references=background
            )

    def packed(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            bundle.writestr(
                "scene/scene.mrml", ElementTree.tostring(self._root, "UTF-8", xml_declaration=True)
            )
            for name, content in self._files.items():
                bundle.writestr(f"scene/Data/{name}", content)
        return buffer.getvalue()

    def _node(self, tag: str, kind: str = "", **attributes: Any) -> str:
        attributes = {"id": f"vtkMRML{kind or tag}Node{len(self._root) + 1}", "name": tag} | attributes
        ElementTree.SubElement(self._root, tag, {key: str(value) for key, value in attributes.items()})
        return str(attributes["id"])

    def _stored(self, tag: str, file_name: str, content: bytes) -> str:
        self._files[file_name] = content
        return self._node(tag, fileName=f"Data/{file_name}")

    def _shown(self, tag: str, kind: str, name: str, display: str, storage: str) -> str:
        return self._node(tag, kind, name=name, references=f"display:{display};storage:{storage};")


def _nrrd(volume: Volume, fields: Mapping[str, Any]) -> bytes:
    *directions, origin = (f"({_spaced(column, ',')})" for column in (LPS_TO_RAS @ volume.affine)[:3].T)
    header = [
        "NRRD0004", "type: unsigned char", "dimension: 3", "space: left-posterior-superior",
        f"sizes: {_spaced(volume.array.shape)}", f"space directions: {' '.join(directions)}",
        "kinds: domain domain domain", "encoding: raw", f"space origin: {origin}",
        *(f"{key}:={value}" for key, value in fields.items()),
    ]  # fmt: skip
    return "\n".join([*header, "\n"]).encode() + volume.array.astype(np.uint8).tobytes(order="F")


def _spaced(values: Any, separator: str = " ") -> str:
    return separator.join(f"{value:.10g}" for value in np.ravel(values))
