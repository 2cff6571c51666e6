"""The MRI sequences, and how names tell them apart. Standard library only, so that Slicer can import it."""

import re
import unicodedata
from collections.abc import Collection

SEQUENCES = ("t1", "t1ce", "t2", "flair")
MASK = "seg"
BRAIN_MASK = "brain_mask"
_REFERENCE_ORDER = ("t1ce", "t1", "flair", "t2")

# These read a name as lowercase words between single spaces.
AGENT_WORDS = r"ce|c|gd|gad\w*|km|mdc|contrast\w*"
WITHOUT_WORDS = "pre|no|non|without|wo|w o|before|sans|avant|ohne|vor|prae?|sin|sem|senza|zonder"
NOT_OF_TREATMENT = r"(?! (?:op|surg|treat|rt\b))"
_LEAD = r"\b(?:3d|2d|ax|sag|cor)?"
_AGENT = rf"(?:{AGENT_WORDS}|post ?contrast|post{NOT_OF_TREATMENT})"
_T1_BRANDS = "mprage|bravo|f?spgr"
_T1 = re.compile(rf"{_LEAD}(?:t1(?:w|n|pre)?|{_T1_BRANDS})\b")
_T1_WITH_CONTRAST = re.compile(
    rf"{_LEAD}(?:t1w?{_AGENT}w?|ce?t1w?)\b"
    rf"|(?:t1w?|{_T1_BRANDS})\b.* {_AGENT}\b|\b(?:ce|gd|gad|contrast) (?:t1w?|{_T1_BRANDS})\b"
)
_NO_CONTRAST = re.compile(rf"\b(?:{WITHOUT_WORDS}) (?:{AGENT_WORDS})\b")
_T2 = re.compile(rf"{_LEAD}t2w?\b")
_FLAIR = re.compile(rf"{_LEAD}(?:(?:t2)?flair|t2f|fla|dark fluid)\b")
_MASK = re.compile(r"\b(?:d?seg|segmentation|labels?|labelmap)\b|^vsd .* ot\b")  # The last is old BraTS.
# Other images; and "post T1", which is as often after surgery as after contrast.
_NEITHER = re.compile(r"\b(?:(?:brain)?mask|gradcam|denoised|t2 star|post (?:(?:ax|sag|cor|3d)\w* )?t1w?)\b")
_BIDS_ENTITY = re.compile(r"(?<![a-z0-9])(?:sub|ses|space|run|rec|desc)-[a-z0-9]+")
_REGISTERED_TO = re.compile(r" (?:to|reg|coreg|in) (?:t1|t2|flair)\w*")


def reference_sequence(present: Collection[str]) -> str:
    """The sequence on whose grid results are returned."""
    return next(name for name in _REFERENCE_ORDER if name in present)


def plain_words(name: str) -> str:
    """Lowercase words between single spaces. An accent ends a word, so that "pré" is "pre"."""
    return " ".join(re.findall(r"[a-z0-9]+", unicodedata.normalize("NFD", name.lower())))


def role_of(name: str) -> str | None:
    """The sequence that a file or node name stands for, or `MASK`. None if it names none, or could be two."""
    text = re.sub(r"\+\s*c\b", " ce", _BIDS_ENTITY.sub("", name.lower()))
    text = re.sub(r"\bce-[a-z0-9]+|(?<=_)ce-[a-z0-9]+", "ce", text)
    text = _REGISTERED_TO.sub("", plain_words(text))
    if _MASK.search(text):
        return MASK
    if _NEITHER.search(text):
        return None
    if _T1_WITH_CONTRAST.search(_NO_CONTRAST.sub("", text)):
        return None if _T2.search(text) else "t1ce"
    second = "flair" if _FLAIR.search(text) else "t2" if _T2.search(text) else None
    if _T1.search(text):
        return None if second else "t1"
    return second
