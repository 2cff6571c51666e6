"""Reads each kind of output into plain values, less what differs from run to run, and compares them."""

import base64
import csv
import difflib
import gzip
import hashlib
import io
import json
import re
import zipfile
from html.parser import HTMLParser
from pathlib import PurePath
from xml.etree import ElementTree

import nibabel
import numpy as np
import pydicom
import safetensors.numpy
from PIL import Image

# Times, and the checksums of files that hold times. Their values are left out, and their keys are kept.
VOLATILE_KEYS = {"timings_s", "sha256", "run"}
SECONDS_LEFT = re.compile(r"(?m)^(case\t\S+\t\w+\t\S+\t)\d+")
PACKAGE_FOLDER = re.compile(r"(?m)(?<=folder: ).*(?=[/\\]brainrl[/\\])")
RANDOM_UIDS = {"SOPInstanceUID", "SeriesInstanceUID", "DimensionOrganizationUID"}


def read(name, data):
    suffix = PurePath(name).suffix
    return READERS.get(suffix, _lines)(gzip.decompress(data) if suffix == ".gz" else data)


def differences(old, new, where):
    if type(old) is not type(new):
        yield f"{where} {old!r:.200} -> {new!r:.200}"
    elif isinstance(old, dict):
        for key in old | new:
            if key in old and key in new:
                yield from differences(old[key], new[key], f"{where}/{key}")
            else:
                yield f"{where}/{key} {'missing' if key in old else 'new'}"
    elif isinstance(old, list):
        if len(old) != len(new):
            yield f"{where} {len(old)} items -> {len(new)}"
        for number, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, f"{where}/{number}")
    elif isinstance(old, tuple):  # Lines of text.
        changes = list(difflib.unified_diff(old, new, n=0))[2:]
        yield from (f"{where} {line:.300}" for line in changes if line[0] != "@")
    elif isinstance(old, np.ndarray):
        if (old.shape, old.dtype) != (new.shape, new.dtype):
            yield f"{where} {old.dtype}{old.shape} -> {new.dtype}{new.shape}"
        elif not np.array_equal(old, new, equal_nan=True):
            gap = np.abs(old.astype(float) - new)
            yield f"{where} {np.count_nonzero(gap)} of {gap.size} values differ, by up to {gap.max():.3g}"
    elif repr(old) != repr(new):
        yield f"{where} {old!r:.200} -> {new!r:.200}"


def _steady(value, is_volatile=False):
    if isinstance(value, dict):
        return {key: _steady(one, is_volatile or key in VOLATILE_KEYS) for key, one in value.items()}
    if isinstance(value, list):
        return [_steady(one, is_volatile) for one in value]
    if isinstance(value, str):
        value = PACKAGE_FOLDER.sub("", SECONDS_LEFT.sub(r"\1SECONDS", value))
    return None if is_volatile else value


def _lines(data):
    return tuple(_steady(data.decode(errors="backslashreplace")).splitlines())


def _table(data):
    header, *rows = csv.reader(_lines(data))
    return {"columns": tuple(header), "rows": [_steady(dict(zip(header, row, strict=True))) for row in rows]}


def _pixels(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGBA"))


def _nifti(data):
    image = nibabel.Nifti1Image.from_bytes(data)
    header = {key: value.tolist() for key, value in image.header.items()}
    extensions = [one.get_content() for one in image.header.extensions]
    return {"header": header, "extensions": extensions, "voxels": np.asarray(image.dataobj)}


def _nrrd(data):
    header, _, voxels = data.partition(b"\n\n")
    voxels = gzip.decompress(voxels) if b"encoding: gzip" in header else voxels
    return {"header": _lines(header), "bytes": np.frombuffer(voxels, np.uint8)}


def _dicom(data):
    dataset = pydicom.dcmread(io.BytesIO(data))
    tags = []
    for element in dataset.iterall():
        is_time = element.VR in ("DA", "DT", "TM") and not element.keyword.startswith(("Study", "Patient"))
        is_shown = not (is_time or element.VR == "SQ" or element.keyword in {*RANDOM_UIDS, "PixelData"})
        tags.append(f"{element.keyword} {element.value if is_shown else ''}")
    return {"tags": tuple(tags), "pixels": dataset.pixel_array}


def _bundle(data):
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        files = [name for name in bundle.namelist() if not name.endswith("/")]
        return {name: read(name, bundle.read(name)) for name in files}


def _scene(data):
    def node(element):
        attributes = dict(element.attrib)
        for pair in filter(None, attributes.pop("attributes", "").split(";")):
            name, _, value = pair.partition(":")
            value = value.replace("%3B", ";").replace("%3A", ":").replace("%25", "%")
            attributes[name] = json.loads(value) if value.startswith('{"') else value
        return _steady(attributes) | {
            f"{child.tag} {child.get('id', number)}": node(child) for number, child in enumerate(element)
        }

    root = ElementTree.fromstring(data)
    for item in root.iter("SubjectHierarchyItem"):  # Numbered through all the scenes of a process.
        item.attrib = {key: value for key, value in item.attrib.items() if key not in ("id", "parent")}
    return node(root)


class _Page(HTMLParser):
    """A line for each tag and each piece of text. The style sheet is left out."""

    def __init__(self, data):
        super().__init__()
        self.lines = []
        self.feed(re.sub(r"(?s)<style>.*?</style>", "", data.decode()))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if attributes.get("src", "").startswith("data:"):
            pixels = _pixels(base64.b64decode(attributes["src"].partition(",")[2]))
            attributes["src"] = f"{pixels.shape} pixels {hashlib.sha256(pixels).hexdigest()[:8]}"
        self.lines.append(f"<{tag} {sorted(attributes.items())}>")

    def handle_endtag(self, tag):
        self.lines.append(f"</{tag}>")

    def handle_data(self, data):
        if data.strip():
            self.lines.append(_steady(" ".join(data.split())))


READERS = {
    ".csv": _table,
    ".dcm": _dicom,
    ".gz": _nifti,
    ".html": lambda data: tuple(_Page(data).lines),
    ".json": lambda data: _steady(json.loads(data)),
    ".mrb": _bundle,
    ".mrml": _scene,
    ".nii": _nifti,
    ".nrrd": _nrrd,
    ".png": _pixels,
    ".safetensors": safetensors.numpy.load,
}
