"""The MRI sequences, and how names tell them apart. Standard library only, so that Slicer can import it.

Files and DICOM series share one list of words. Its patterns read a name as `words_of` gives it.
"""

import re
import unicodedata
from collections.abc import Collection

SEQUENCES = ("t1", "t1ce", "t2", "flair")
MASK = "seg"
BRAIN_MASK = "brain_mask"
OTHER = "other"
"""An image that is known to be none of the sequences."""
SEQUENCE_TITLES = {
    "t1": "a T1 without contrast",
    "t1ce": "a T1 with contrast",
    "t2": "a T2",
    "flair": "a FLAIR",
}
_REFERENCE_ORDER = ("t1ce", "t1", "flair", "t2")

_T1_BRANDS = r"(?:me)?mp ?rage|bravo|(?:ir)?f?spgr"
_WEIGHTINGS = {
    "t1": re.compile(rf"\b(?:t1|{_T1_BRANDS})\b"),
    "t2": re.compile(r"\bt2\b"),
    "flair": re.compile(r"\b(?:flair|fla|t2 f|dark ?fl\w*|da fl)\b"),
    "pd": re.compile(r"\b(?:pdw?|dual|proton)\b"),
}
_OTHER = re.compile(
    r"\b(?:locali[sz]\w*|loc|\w*scout|survey|setter|3 ?pl\w*|calibration|screen ?save|[ctl]?spine|neck|"
    r"[de]?dwi|dti\w*|[de]?adc|(?:diff|perf)(?:usion[ae]?)?\d*|tracew?|pwi|dsc|dce|p?c?asl|bold|fmri|"
    r"dyn(?:amics?|amik|amisch|amique)?\d*|angio(?:gra(?:m|ph|f)\w*|[23]d\d?)?|"
    r"swip?|swan|t2 star\w*|ha?emo|tof|mr[av]|m?mip|stir|dir|psir|ciss|fiesta|"
    r"sub|subtr\w*|dt1w?|dt2|\w*map(?:ping|hz)?|rho|b0|bias ?field|"
    r"(?<!\bin )phase|pha?|imaginary|inv[12]|mp2rage.* uni|uni(?: images| den|(?: \d+)?$)|t1 images)\b"
)
_GRADIENT_ECHO = re.compile(r"\b(?:gre|ffe|fl[23]d\w*|merge|medic|mpgr)\b")

_AGENT = (
    r"(?:cew?|cw?|gdw?|gad\w*|m?km|mdc|cm|con(?! \d)|[ck]ontrast\w*|"
    r"dotarem|magnevist|multihance|prohance|omniscan|clariscan)"
)
_WITHOUT = "no|non|without|wo|w o|before|sans|avant|ohne|o|vor|pre|prae?|sin|sem|senza|zonder"
_NOT_OF_TREATMENT = r"(?! (?:op|surg|treat|rt\b))"
_EITHER = re.compile(rf"\b(?:w wo|wo w|wwo|with (?:and )?without|pre (?:and )?post)(?: {_AGENT})?\b")
_BEFORE_AGENT = re.compile(rf"\b(?:(?:{_WITHOUT}) ?{_AGENT}|wo|w o|nativ\w*|pre{_NOT_OF_TREATMENT})\b")
_AFTER_AGENT = re.compile(rf"\b(?:{_AGENT}|post{_AGENT}?{_NOT_OF_TREATMENT})\b")

# What is written into one word with a weighting, as in 3DT1Gd and AxT2FLAIR. Philips has sT1W and eT2W.
_PHILIPS_LEAD = re.compile(r"(?<![a-zA-Z0-9])(?:cs|[se])(?=T[12]|FLAIR)")
_JOINED = re.compile(
    rf"\b(?P<lead>[23]d|ax|sag|cor|tra|ce?|(?:cs|[se])(?=t[12]w)|d(?=t2w))?"
    rf"(?P<weighting>t[12](?!(?!3d)\d)|flair|{_T1_BRANDS})(?:w(?!o|ith)(?:eighted|i)?)?(?P<tail>\w*)"
)
_TECHNIQUE = re.compile(rf"{_T1_BRANDS}|[23]d|axial|ax|sag|cor|tra|[ft]?se|fs|[ft]fe|mpr|flair|t2")
_T1_TAIL = re.compile(
    rf"(?:n|nativ\w*|(?P<first>(?:{_TECHNIQUE.pattern})*)(?P<when>post|with(?!\d*$)|{_WITHOUT})?"
    rf"(?P<agent>{_AGENT})?(?P<last>(?:{_TECHNIQUE.pattern})*))\d*"
)
# A series' description names no case, so any word may hold its weighting, as in CubeFLAIR and T1VIBE.
_BEFORE_FLAIR = re.compile(r"(?=(?:t[12]w?)?flair)", re.IGNORECASE)
_T1_IN_WORD = re.compile(rf"\b(?:[23]d|ax|sag|cor|tra)?(t1|{_T1_BRANDS})(?=[a-z])")

# These are for the names of files.
_EXTENSION = re.compile(r"\.(?:nii|nrrd|nhdr|mha|mhd|mg[zh])(?:\.gz)?$", re.IGNORECASE)
_MASK = re.compile(r"\b(?:d?seg|segmentation|labels?|labelmap)\b|^vsd .* ot\b")  # The last is old BraTS.
_NO_SCAN = re.compile(r"\b(?:\w*mask|gradcam|denoised)\b")
_BIDS_NAME = re.compile(r"sub-[a-z0-9]+(?:_[a-z]+-[a-z0-9+]+)*_[a-z0-9]+", re.IGNORECASE)
_BIDS_ENTITY = re.compile(
    r"(?<![a-z0-9])(sub|ses|space|run|rec|desc|(?:task|acq|ce(?!-t1w?_)|mod|part|dir)(?=-[a-z0-9]+_))"
    r"-([a-z0-9]+)",
    re.IGNORECASE,
)
_REGISTERED_TO = re.compile(r" (?:to|reg|coreg|in) (?:t1|t2|flair)(?: (?:ce?|gd|n|f)\b)?")
_UP_TO_NUMBER = re.compile(r".*\b(?:\d+|\w*\d\d\w*) ")
# Ahead of the weighting, these could as well name a person, a site or a study.
_CASE_WORDS = re.compile(r"\b(?:sub|loc|neck|swan|bold|trace|diff|dyn|perf|survey|setter|rho|pha?|uni)\b")
_SUBTRACTION_AHEAD = re.compile(r"\bsub (?:(?:ax|sag|cor|tra|3d)\w* t1|t1 .*\bpost)\b")
# dcm2niix also ends a subtraction's name with a number, but after a longer description, and with no zero.
_SUBJECT = re.compile(r"^((?:t1(?: (?:ce?|gd))?|t2|flair) )sub \d+|\bsub 0\d+")
_AGENT_AHEAD = re.compile(rf"\b(?:(?:{_WITHOUT}) )?(?:ce|gd|gad\w*|(?:post)?[ck]ontrast) $")
_POST_AHEAD = re.compile(r"\bpost (?:(?:ax|sag|cor|3d)\w* )?$")


def reference_sequence(present: Collection[str]) -> str:
    """The sequence on whose grid results are returned."""
    return next(name for name in _REFERENCE_ORDER if name in present)


def words_of(name: str) -> str:
    """Lowercase words between single spaces, with signs such as +C and T2* spelled out."""
    # This gives Japanese full-width letters their plain form. An accent ends a word, so that "pré" is "pre".
    text = _PHILIPS_LEAD.sub("", unicodedata.normalize("NFKD", name)).lower().replace("_", " ")
    text = re.sub(r"\+\s*c\b|\bc\s*\+|\+\s*$", " ce ", text)
    text = re.sub(r"(?<=\s)-\s*c\b|\bc\s*-(?=\s|$)", " pre ", text)
    text = re.sub(r"t2w?\*", "t2 star ", text)
    text = re.sub(r"\d\)\s*-\s*\(\d", " subtraction ", text)  # GE names one "(12/1)-(8/1)".
    text = " ".join(re.findall(r"[a-z0-9]+", text))
    text = re.sub(r"\b\d\d cm\b", "", text)  # A field of view, and no contrast medium.
    return " ".join(_JOINED.sub(_parted, _JOINED.sub(_parted, text)).split())


def words_of_series(description: str) -> str:
    """A series that was made from a BIDS file may have that file's name, and is then read like it."""
    if _BIDS_NAME.fullmatch(description):
        return words_of(kind_of_file(description) or "")
    return _T1_IN_WORD.sub(r"\1 ", words_of(_BEFORE_FLAIR.sub(" ", description)))


def weightings_in(words: str) -> set[str]:
    """Those of t1, t2, flair and pd (proton density) that are named; or `OTHER` alone."""
    named = {name for name, pattern in _WEIGHTINGS.items() if pattern.search(words)}
    is_t2_star = named == {"t2"} and _GRADIENT_ECHO.search(words)
    return {OTHER} if is_t2_star or words == OTHER or _OTHER.search(words) else named


def contrast_in(words: str) -> set[bool]:
    """True if they say "after contrast", and False if they say "before". They may say both, or neither."""
    rest, denials = _BEFORE_AGENT.subn("", _EITHER.sub("", words))
    return ({False} if denials else set()) | ({True} if _AFTER_AGENT.search(rest) else set())


def role_of(name: str) -> str | None:
    """The sequence that a file or node name stands for, or `MASK`. None if it names none, or could be two."""
    kind = kind_of_file(name)
    return None if kind == OTHER else kind


def kind_of_file(name: str) -> str | None:
    """As `role_of`, but `OTHER` for a name that rules every sequence out."""
    name = _EXTENSION.sub("", name)
    entities = {key.lower(): label for key, label in _BIDS_ENTITY.findall(name)}
    words = _REGISTERED_TO.sub("", words_of(_BIDS_ENTITY.sub("", name)))
    if _MASK.search(words):
        return MASK
    starts = [found.start() for one in ("t1", "t2", "flair") if (found := _WEIGHTINGS[one].search(words))]
    start = min(starts, default=0)
    # Up to its last number, what precedes the weighting names the case, as in ADC_017_T1 or sub_01_T1.
    ahead, rest = _UP_TO_NUMBER.sub("", words[:start]), words[start:]
    if not _SUBTRACTION_AHEAD.search(ahead + rest):
        ahead, rest = _CASE_WORDS.sub("case", ahead), _SUBJECT.sub(r"\1case", rest)
    named = weightings_in(ahead + rest)
    # In BIDS the suffix gives the weighting. An entity can only rule it out, or add contrast.
    labels = words_of(" ".join(entities.get(key, "") for key in ("acq", "rec", "desc")))
    is_magnitude = entities.get("part", "mag").lower() == "mag"
    if OTHER in named or _NO_SCAN.search(words) or _OTHER.search(labels) or not is_magnitude:
        return OTHER
    if not starts:
        return OTHER if _BIDS_NAME.fullmatch(name) else None
    if "t1" not in named:
        return "flair" if "flair" in named else None if "pd" in named else "t2"
    agent = _AGENT_AHEAD.search(ahead)
    said = contrast_in(f"{agent[0] if agent else ''}{rest}") | contrast_in(words_of(entities.get("acq", "")))
    if "ce" in entities:
        said = {says_agent(entities["ce"])}
    if True in said:
        return None if "t2" in named else "t1ce"
    # In a file's name, "t1" before "flair" may be a time point, and "post" ahead may mean after surgery.
    return None if named & {"t2", "flair"} or _POST_AHEAD.search(ahead) else "t1"


def says_agent(text: str) -> bool:
    """Whether a field that is meant for the contrast agent names one, and does not say "none"."""
    words = words_of(text)
    is_denial = re.fullmatch(rf"(?:{_WITHOUT}|none|n|n a|na|nil|false|0|0 0)(?: \D*)?|", words)
    return not is_denial and contrast_in(words) != {False}


def _parted(joined: re.Match[str]) -> str:
    """A T1 word whose tail is not understood stays whole, since that tail may mean contrast."""
    weighting, tail = joined["weighting"], joined["tail"]
    if _WEIGHTINGS["t1"].match(weighting) and not _OTHER.fullmatch(tail):
        if not (known := _T1_TAIL.fullmatch(tail)):
            return joined[0]
        if not tail.startswith("nativ"):
            techniques = _TECHNIQUE.findall(f"{known['first'] or ''} {known['last'] or ''}")
            tail = " ".join(filter(None, (known["when"], known["agent"], *techniques)))
    return f"{weighting} {'ce ' * (joined['lead'] in ('c', 'ce'))}{tail}"


def role_text(role: str) -> str:
    return {MASK: "the mask", "mask": "the mask", BRAIN_MASK: "the brain mask"}.get(role, f"the {role} image")
