"""The MRI sequences, and how names tell them apart. Standard library only, so that Slicer can import it."""

import re
from collections.abc import Collection

SEQUENCES = ("t1", "t1ce", "t2", "flair")
MASK = "seg"
_REFERENCE_ORDER = ("t1ce", "t1", "flair", "t2")
_CONTRAST = {"ce", "c", "gd", "gad", "gado", "post", "postcontrast", "contrast"}
_MASK_WORDS = {"seg", "dseg", "segmentation", "label", "labels", "labelmap"}
_DERIVED_WORDS = {"mask", "brainmask", "gradcam", "denoised"}
_WORDS = {
    "t1ce": {"t1ce", "t1c", "t1gd", "t1gad", "t1post", "t1wce", "t1cw"},
    "flair": {"flair", "t2f", "t2flair", "fla"},
    "t1": {"t1", "t1w", "t1n", "t1pre", "mprage"},
    "t2": {"t2", "t2w"},
}


def reference_sequence(present: Collection[str]) -> str:
    """The sequence on whose grid results are returned."""
    return next(name for name in _REFERENCE_ORDER if name in present)


def role_of(name: str) -> str | None:
    """The sequence that a file or node name stands for, `MASK` for a reference mask, or None."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"\+\s*c\b", " ce", name.lower()))
    # Names put the subject first and the kind of image last, and a subject may be called anything.
    for position, word in reversed(list(enumerate(words))):
        if word in _DERIVED_WORDS:
            return None
        if word in _MASK_WORDS:
            return MASK
        sequence = next((sequence for sequence, known in _WORDS.items() if word in known), None)
        if sequence == "t1" and _names_contrast(words[:position], words[position + 1 :]):
            return "t1ce"
        if sequence == "t2" and words[position - 1] == "flair":
            return "flair"
        if sequence == "flair" and position > 0 and words[position - 1] in _WORDS["t1"]:
            return "t1ce" if _names_contrast([], words[position + 1 :]) else "t1"
        if sequence:
            return sequence
    return None


def _names_contrast(before: list[str], after: list[str]) -> bool:
    if {"pre", "no", "non", "without"} & set(after):
        return False
    # BIDS writes the agent first: sub-01_ce-gadolinium_T1w.
    return bool(_CONTRAST & set(after)) or "ce" in before[1:] or before[-1:] in (["ce"], ["gd"], ["post"])
