"""The comparison of records sees the smallest change, and overlooks only what it should."""

import gzip
import io
import json
import zipfile

import nibabel
import numpy as np
import pytest
import safetensors.numpy
from golden.contents import differences, read
from PIL import Image


def nifti(value=1, origin_mm=0):
    affine = np.eye(4)
    affine[0, 3] = origin_mm
    return gzip.compress(nibabel.Nifti1Image(np.full((2, 2, 2), value, np.int16), affine).to_bytes())


def png(value):
    Image.new("L", (2, 2), value).save(stream := io.BytesIO(), "png")
    return stream.getvalue()


def scene(opacity):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as bundle:
        bundle.writestr("scene.mrml", f'<MRML><Display id="one" opacity="{opacity}"/></MRML>')
    return stream.getvalue()


def result(**changes):
    return json.dumps({"ml": [0.1], "timings_s": {"search": 1.0}} | changes).encode()


CHANGES = {
    "value.json": (result(), result(ml=[0.1 + 1e-15])),
    "key.json": (result(), result(timings_s={})),
    "cell.csv": (b"a,b\n1,2\n", b"a,b\n1,3\n"),
    "order.csv": (b"a,b\n1,2\n", b"b,a\n2,1\n"),
    "voxels.nii.gz": (nifti(), nifti(value=2)),
    "origin.nii.gz": (nifti(), nifti(origin_mm=0.001)),
    "pixels.png": (png(1), png(2)),
    "weights.safetensors": [safetensors.numpy.save({"w": np.float32([one])}) for one in (0, 1e-30)],
    "text.html": (b"<p>1 mL</p>", b"<p>2 mL</p>"),
    "structure.html": (b"<p>1</p>", b"<h2>1</h2>"),
    "node.mrb": (scene(1), scene(0.5)),
    "printed.txt": (b"case\t1/2\tdone\ta\t9\t", b"case\t1/2\tfailed\ta\t9\t"),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_listed(name):
    old, new = (read(name, data) for data in CHANGES[name])
    assert list(differences(old, new, name)) and not list(differences(old, old, name))


def test_a_time_is_no_change():
    old, new = (read("result.json", result(timings_s={"search": seconds})) for seconds in (1.0, 2.0))
    assert not list(differences(old, new, ""))
