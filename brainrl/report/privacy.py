"""Takes file names, which often carry a patient's, out of the text that versions up to 0.2.0 stored."""

import re
from collections.abc import Mapping
from typing import Any

from brainrl.imaging.sequences import role_text

# A path may hold spaces and commas, so it runs to the end of its clause.
_PATH = re.compile(r"""(?<![^\s('"])(?:[A-Za-z]:|~|\.\.?)?[/\\](?=\S).*?(?=[:;] |$)""", re.MULTILINE)
_IMAGE_FILE = re.compile(r"[^\s(]+\.(?:nii|nrrd|nhdr|mha|mhd|dcm|ima|img|hdr|mgz)(?:\.gz)?(?:#\w+)?\b", re.I)
# A name with spaces is known for one only by what follows it.
_UNREAD_FILE = re.compile(r"^(?!DICOM series).+(?= was not read: )")


def without_names(content: dict[str, Any]) -> dict[str, Any]:
    """A record whose warnings name no file. One that states its `kind` never did."""
    if "kind" in content:
        return content
    inputs = content.get("inputs") if isinstance(content.get("inputs"), dict) else {}
    names = {name: role_text(role) for role, name in (inputs or {}).items() if isinstance(name, str)}
    texts = {key: content[key] for key in ("warnings", "preprocessing") if key in content}
    return content | {key: [without_paths(text, names) for text in texts[key]] for key in texts}


def without_paths(text: str, known: Mapping[str, str] | None = None) -> str:
    """Each of the `known` paths and file names becomes its value, and any other "a file". Patterns stay."""
    if known := {name: words for name, words in (known or {}).items() if name}:
        names = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        whole = rf"""(?<![^\s('"])(?:{names})(?=$|[\s)'"]|[:;,.](?:\s|$))"""
        text = re.sub(whole, lambda match: match[0] if _goes_on(match) else known[match[0]], text)
    text = _PATH.sub("a file", _UNREAD_FILE.sub("A file", text))
    return _IMAGE_FILE.sub(lambda name: name[0] if re.search(r"\*|^<case>", name[0]) else "a file", text)


def _goes_on(match: re.Match[str]) -> bool:
    """`/data/P1` is known, but in `/data/P1 Jane Doe/t1.nii` it is only the start of another path."""
    return bool(_PATH.match(match[0]) and re.match(r" [^:;]*\S[/\\]", match.string[match.end() :]))
