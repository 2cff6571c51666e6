"""The JSON file that dcm2niix writes beside an image, which holds the tags of its DICOM series."""

import json
import re
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from brainrl.imaging.dicom.headers import COMPONENTS, Tags
from brainrl.imaging.dicom.series import Series
from brainrl.imaging.dicom.weighting import Weighting, verdict_on_tags
from brainrl.imaging.formats.io import stem_of
from brainrl.imaging.sequences import OTHER, words_of


class Sidecar(BaseModel):
    """Times are in seconds. Only an image of a series with several echoes has an `echo_number`."""

    model_config = ConfigDict(alias_generator=to_pascal, coerce_numbers_to_str=True, frozen=True)

    modality: str = ""
    series_description: str = ""
    protocol_name: str = ""
    series_number: str = ""
    series_uid: str = Field("", validation_alias="SeriesInstanceUID")
    image_type: tuple[str, ...] | str = ()
    scanning_sequence: tuple[str, ...] | str = ()
    agent: str = Field("", validation_alias=AliasChoices("ContrastBolusAgent", "ContrastBolusIngredient"))
    echo_time: float | tuple[float, ...] = 0
    echo_number: int = 0
    repetition_time: float = 0
    inversion_time: float = 0

    @classmethod
    def beside(cls, image: Path) -> "Sidecar | None":
        """Raises `ValueError` if there is one, and it is damaged."""
        path = image.with_name(f"{stem_of(image)}.json")
        if not path.is_file():
            return None
        # Scanners leave control characters in their texts, and BIDS writes "n/a" for what is unknown.
        stored = json.loads(path.read_text(encoding="utf-8-sig", errors="replace"), strict=False)
        if not isinstance(stored, dict):
            return None
        return cls.model_validate({key: one for key, one in stored.items() if one not in (None, "", "n/a")})

    def verdict(self, named: str | None) -> Weighting:
        """As on its DICOM series, but the sequence that the file is `named` for precedes the description."""
        tags = Tags(
            modality=words_of(self.modality).upper().replace("MRI", "MR"),
            image_type=_codes(self.image_type, r"\\"),
            scanning=_codes(self.scanning_sequence, r"[\\_ ]"),
            contrast_agent=self.agent,
            repetition_ms=1000 * self.repetition_time,
            inversion_ms=1000 * self.inversion_time,
        )
        if tags.image_type & COMPONENTS:
            return Weighting(OTHER)
        names = [*filter(None, [named]), self.series_description, self.protocol_name]
        echo_ms = 0 if isinstance(self.echo_time, tuple) else 1000 * self.echo_time
        return verdict_on_tags(tags, names, echo_ms, bool(self.echo_number and echo_ms))

    def is_of(self, series: Series) -> bool:
        """dcm2niix leaves the UID out unless it is told not to anonymize."""
        if self.series_uid:
            return self.series_uid == series.tags.series_uid
        ours = self.series_number, self.series_description or self.protocol_name
        theirs = series.tags.number, series.tags.title
        return all(ours) and list(map(words_of, ours)) == list(map(words_of, theirs))

    def gave_name_to(self, image: Path) -> bool:
        """Whether the file still has the converter's name, which is made of the series' own."""
        names = filter(None, map(words_of, (self.series_description, self.protocol_name)))
        return any(name in words_of(stem_of(image)) for name in names)


def _codes(value: tuple[str, ...] | str, separator: str) -> frozenset[str]:
    return frozenset(
        code.upper() for code in (re.split(separator, value) if isinstance(value, str) else value)
    )
