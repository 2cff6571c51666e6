"""Which sequence a DICOM series is, from its names and, where they are silent, from its timing."""

import re
from typing import NamedTuple

from brainrl.imaging.dicom.series import Series
from brainrl.imaging.sequences import AGENT_WORDS, MASK, NOT_OF_TREATMENT, WITHOUT_WORDS, plain_words, role_of

OTHER = "other"
MRI_MODALITIES = ("MR", "OT", "")  # Converters write the last two.

# These read a name as lowercase words between single spaces.
_LEAD = r"\b(?:[sed]|[23]d|ax|sag|cor|tra)?"
_OTHER = re.compile(
    r"\b(?:locali[sz]\w*|loc|\w*scout|survey|3 ?pl\w*|calibration|[de]?dwi|dti|[de]?adc|diff\w*|trace\w*|"
    r"swip?|swan|t2 ?star\w*|ha?emo|perf\w*|pwi|dsc|dce|dyn\w*|p?c?asl|bold|fmri|tof|mr[av]|angio\w*|m?mip|"
    r"sub|subtr\w*|\w*map|phase|pha|stir|dir|psir|ciss|fiesta|screen ?save|[ctl]?spine|neck|inv[12]|uni|"
    r"t1 images)\b"
)
_T1 = re.compile(rf"{_LEAD}(?:c?e?t1(?!\d)|mp ?rage|bravo|(?:ir)?f?spgr)")
_T2 = re.compile(rf"{_LEAD}t2(?!\d)")
_FLAIR = re.compile(r"flair|dark ?fl\w*|\bda fl\b|\bt2f\b")
_PROTON_DENSITY = re.compile(r"\b(?:pdw?|dual|proton)\b")
_GRADIENT_ECHO = re.compile(r"\b(?:gre|ffe|fl[23]d\w*|merge|medic|mpgr)\b")
_AGENT = rf"(?:{AGENT_WORDS}|cm|con)"
_WORD_START = r"(?:\b|(?<=t1)|(?<=t1w)|(?<=rage|spgr)|(?<=bravo))"  # As in 3DT1Gd.
_EITHER = re.compile(rf"\b(?:w wo|wo w|wwo|with (?:and )?without|pre (?:and )?post)(?: {_AGENT})?\b")
_WITHOUT = re.compile(
    rf"{_WORD_START}(?:(?:{WITHOUT_WORDS}) ?{_AGENT}|wo|w o|nativ\w*|pre{NOT_OF_TREATMENT})\b"
)
_WITH = re.compile(
    rf"{_WORD_START}(?:{_AGENT}|post{_AGENT}?{NOT_OF_TREATMENT}|ce?t1w?|"
    r"dotarem|magnevist|multihance|prohance|omniscan|clariscan)\b"
)
_NO_AGENT = re.compile(r"(?:no|non|none|n|n a|na|nil|0|0 0|ohne|sans|without|native)(?: \D*)?|")
_OTHER_TYPES = {
    "ADC", "TRACEW", "DIFFUSION", "PERFUSION", "MOSAIC", "MIP", "MNIP", "MIN IP", "PROJECTION IMAGE",
    "SCREEN SAVE", "SUB", "SUBTRACTION", "SWI",
}  # fmt: skip
_ENHANCED_WEIGHTINGS = {"T1": "t1", "T2": "t2", "FLUID_ATTENUATED": "flair"}
# Fluid is dark after 1,500 ms or more, and fat after under 400. Between them, inversion weights by T1.
_FLUID_MS, _FAT_MS = 1500, 400
_SHORT_ECHO_MS, _LONG_ECHO_MS = 30, 60


class Verdict(NamedTuple):
    """`role` is a sequence, `MASK`, `OTHER`, or None if nothing tells. The least `doubt` is preferred."""

    role: str | None
    doubt: int = 0


def verdict_on(series: Series) -> Verdict:
    tags = series.tags
    if series.is_segmentation:
        return Verdict(OTHER if tags.is_ours else MASK)  # Our own outline is never a reference.
    if not is_mri_volume(series) or tags.image_type & _OTHER_TYPES or _first(series, "component"):
        return Verdict(OTHER)
    # A protocol is often that of the whole examination, so it speaks only if the description does not.
    folder = series.folder.name if role_of(series.folder.name) and len(series.folder.name) < 9 else ""
    names = [_words(name) for name in (tags.description, tags.protocol, folder)]
    named, name = next(((kind, name) for name in names if (kind := _named(name, series))), (None, ""))
    kind = named or _ENHANCED_WEIGHTINGS.get(tags.weighting) or _timed(series)
    if kind == "t1":
        said = (_says_contrast(text) for text in (names[0], *(n for n in names[1:] if _T1.search(n))))
        has_agent = not _NO_AGENT.fullmatch(_words(tags.contrast_agent))
        kind = "t1ce" if next((answer for answer in said if answer is not None), has_agent) else "t1"
    return Verdict(kind, 4 * (len(series.frames) == 1) + 2 * ("DERIVED" in tags.image_type) + (not name))


def is_mri_volume(series: Series) -> bool:
    tags = series.tags
    return tags.modality in MRI_MODALITIES and series.is_placed and not (series.is_scout or tags.is_color)


def _words(name: str) -> str:
    text = re.sub(r"\+\s*c\b|\bc\s*\+|\+\s*$", " ce ", name.lower().replace("_", " "))
    text = re.sub(r"(?<=\s)-\s*c\b|\bc\s*-(?=\s|$)", " pre ", text.replace("t2*", "t2star "))
    return plain_words(text)


def _first(series: Series, field: str) -> float:
    return (getattr(series.frames[0], field) or 0) if series.frames else 0


def _named(name: str, series: Series) -> str | None:
    echo_ms, inversion_ms = _first(series, "echo_ms"), series.tags.inversion_ms or 0
    is_t1, is_t2 = _T1.search(name), _T2.search(name)
    if _OTHER.search(name):
        return OTHER
    if is_t1:
        return None if is_t2 else "t1"  # "T1 FLAIR" is weighted by T1.
    if _FLAIR.search(name):
        return (
            "t1" if 0 < inversion_ms < _FLUID_MS and 0 < echo_ms < _SHORT_ECHO_MS and not is_t2 else "flair"
        )
    if _PROTON_DENSITY.search(name) or (is_t2 and series.has_other_echoes):
        return "t2" if echo_ms >= _LONG_ECHO_MS else OTHER
    if not is_t2:
        return None
    is_gradient_echo = series.tags.scanning & {"GR", "SE"} == {"GR"} and 0 < echo_ms < _LONG_ECHO_MS
    if is_gradient_echo or _GRADIENT_ECHO.search(name) or 0 < inversion_ms < _FAT_MS:
        return OTHER
    return "flair" if inversion_ms >= _FLUID_MS else "t2"


def _timed(series: Series) -> str | None:
    tags, echo_ms = series.tags, _first(series, "echo_ms")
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


def _says_contrast(name: str) -> bool | None:
    name = _EITHER.sub("", name)
    return False if _WITHOUT.search(name) else True if _WITH.search(name) else None
