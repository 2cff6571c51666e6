"""The ICBM152 template."""

from importlib.util import find_spec
from pathlib import Path

from brainrl.imaging.formats.io import read_volume
from brainrl.imaging.geometry import Volume


def template(tissue: str) -> Volume:
    """ICBM152's `t1`, `gm` or `wm` image, from nilearn's own files. Importing nilearn would take seconds."""
    nilearn = find_spec("nilearn")
    assert nilearn and nilearn.origin
    folder = Path(nilearn.origin).parent / "datasets" / "data"
    return read_volume(folder / f"mni_icbm152_{tissue}_tal_nlin_sym_09a_converted.nii.gz")
