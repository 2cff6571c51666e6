"""Which sequence a DICOM series is, from its names and, where they are silent, from its timing."""

from collections.abc import Sequence
from typing import NamedTuple

from brainrl.imaging.dicom.headers import Tags
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.sequences import (
    MASK,
    OTHER,
    contrast_in,
    role_of,
    says_agent,
    weightings_in,
    words_of_series,
)

MRI_MODALITIES = ("MR", "OT", "")  # Converters write the last two.
NOT_MRI = "its modality is {}, where an MRI is needed"

_OTHER_TYPES = {
    "ADC", "TRACEW", "DIFFUSION", "PERFUSION", "MOSAIC", "MIP", "MNIP", "MIN IP", "PROJECTION IMAGE",
    "SCREEN SAVE", "SUB", "SUBTRACT", "SUBTRACTION", "SWI", "FIELD_MAP", "T1_MAP", "T1 MAP", "T2_MAP",
    "T2 MAP", "LOCALIZER",
}  # fmt: skip
_ENHANCED_WEIGHTINGS = {"T1": "t1", "T2": "t2", "FLUID_ATTENUATED": "flair"}
# Fluid is dark after 1,500 ms or more, and fat after under 400. Between them, inversion weights by T1.
_FLUID_MS, _FAT_MS = 1500, 400
_SHORT_ECHO_MS, _LONG_ECHO_MS = 30, 60


class Weighting(NamedTuple):
    """`role` is a sequence, `MASK`, `OTHER`, or None if nothing tells. The least `doubt` is preferred."""

    role: str | None
    doubt: int = 0


def verdict_on(series: Series) -> Weighting:
    tags, first = series.tags, series.frames[0] if series.frames else None
    if series.is_segmentation:
        return Weighting(OTHER if tags.is_ours else MASK)  # Our own outline is never a reference.
    if not is_mri_volume(series) or (first and first.component):
        return Weighting(OTHER)
    # A protocol is often that of the whole examination, so it speaks only if the description does not.
    folder = series.folder.name if role_of(series.folder.name) and len(series.folder.name) < 9 else ""
    names, echo_ms = (tags.description, tags.protocol, folder), (first and first.echo_ms) or 0
    role, doubt = verdict_on_tags(tags, names, echo_ms, series.has_other_echoes, series.has_other_components)
    return Weighting(role, doubt + 4 * (len(series.frames) == 1))


def verdict_on_tags(
    tags: Tags,
    names: Sequence[str],
    echo_ms: float,
    has_other_echoes: bool,
    has_other_components: bool = False,
) -> Weighting:
    """For a magnitude image. The first of `names` that tells comes before its other tags."""
    if tags.modality not in MRI_MODALITIES or tags.image_type & _OTHER_TYPES:
        return Weighting(OTHER)
    texts = [words_of_series(name) for name in names]
    named = next(filter(None, (_named(text, tags, echo_ms, has_other_echoes) for text in texts)), None)
    # Philips declares any short gradient echo T1: also a field map, which comes with phase or real images.
    declared = None if has_other_components else _ENHANCED_WEIGHTINGS.get(tags.weighting)
    kind = named or declared or _timed(tags, echo_ms)
    if kind == "t1":
        said = map(contrast_in, (texts[0], *(text for text in texts[1:] if "t1" in weightings_in(text))))
        has_agent = next((True in one for one in said if len(one) == 1), says_agent(tags.contrast_agent))
        kind = "t1ce" if has_agent else "t1"
    return Weighting(kind, 2 * ("DERIVED" in tags.image_type) + (not named))


def is_mri_volume(series: Series) -> bool:
    tags = series.tags
    return tags.modality in MRI_MODALITIES and series.is_placed and not (series.is_scout or tags.is_color)


def _named(words: str, tags: Tags, echo_ms: float, has_other_echoes: bool) -> str | None:
    named, inversion_ms = weightings_in(words), tags.inversion_ms or 0
    if OTHER in named:
        return OTHER
    if "t1" in named:
        return None if "t2" in named else "t1"  # "T1 FLAIR" is weighted by T1.
    if "flair" in named:
        is_timed_as_t1 = 0 < inversion_ms < _FLUID_MS and 0 < echo_ms < _SHORT_ECHO_MS
        return "t1" if is_timed_as_t1 and "t2" not in named else "flair"
    if "pd" in named or ("t2" in named and has_other_echoes):
        return "t2" if echo_ms >= _LONG_ECHO_MS else OTHER
    if "t2" not in named:
        return None
    is_gradient_echo = tags.scanning & {"GR", "SE"} == {"GR"} and 0 < echo_ms < _LONG_ECHO_MS
    if is_gradient_echo or 0 < inversion_ms < _FAT_MS:
        return OTHER
    return "flair" if inversion_ms >= _FLUID_MS else "t2"


def _timed(tags: Tags, echo_ms: float) -> str | None:
    repetition_ms, inversion_ms = tags.repetition_ms or 0, tags.inversion_ms or 0
    if "EP" in tags.scanning:
        return OTHER
    if not (echo_ms and repetition_ms):
        return None
    if echo_ms >= _LONG_ECHO_MS and repetition_ms >= 2000:
        return "flair" if inversion_ms >= _FLUID_MS else None if inversion_ms else "t2"
    is_prepared = _FAT_MS <= inversion_ms < _FLUID_MS
    # A plain gradient echo could as well be an angiogram, or weighted by T2*.
    is_short_spin_echo = "SE" in tags.scanning and repetition_ms <= 900 and not inversion_ms
    return "t1" if echo_ms <= _SHORT_ECHO_MS and (is_prepared or is_short_spin_echo) else None
