"""From a study and its mask to the columns that a model reads."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from brainrl.classify.settings import Recipe
from brainrl.errors import InputError
from brainrl.imaging.datasets import labels_on
from brainrl.imaging.finding.layouts import find_sequences
from brainrl.imaging.geometry import Grid, Volume, translation
from brainrl.imaging.labels import REGIONS
from brainrl.imaging.preparing.drawn import shares_voxels
from brainrl.imaging.preparing.motion import registered_to_mask
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.reference import Reference, regions_text
from brainrl.imaging.resample import resample, trimmed
from brainrl.imaging.sequences import BRAIN_MASK, SEQUENCES
from brainrl.imaging.study import ImageSource, Study, StudySource, load_study
from brainrl.measure.radiomics.extract import placed_on
from brainrl.measure.radiomics.names import FEATURES
from brainrl.measure.radiomics.regions import column_prefix, extract_regions
from brainrl.measure.radiomics.settings import Parameters
from brainrl.messages import Message

_PREFIXED = re.compile(rf"({'|'.join(SEQUENCES)})_({'|'.join(REGIONS)})_(.+)")
_RADIOMICS = re.compile(rf"[\w-]+_({'|'.join(FEATURES)}|shape2D)_\w+")
# Z-scores alone would leave two gray levels at the usual bin width of 25.
_Z_SCALE = 100
_MARGIN_VOXELS = 6
_TILT_DEGREES = 15
_NOISE = 0.1 * _Z_SCALE
_MASK_REMEDY = (
    "give 1 non-enhancing core, 2 edema and 3 enhancing tumor or, if only the whole tumor is read, "
    "one label for it"
)

Images = dict[str, Volume]


def origin_of(column: str, recipe: Recipe) -> tuple[str | None, str, str]:
    """A column's sequence, its region, and its name in pyradiomics."""
    parts = _PREFIXED.fullmatch(column)
    return (parts[1], parts[2], parts[3]) if parts else (recipe.sequence, recipe.region, column)


class StudyMeasurer:
    """Loads the sequences that a model reads or, for segmenting, the `whole` study.

    Refuses a study that cannot supply the model's `columns`.
    """

    def __init__(self, source: StudySource, columns: Collection[str], recipe: Recipe, whole: bool) -> None:
        read = {origin_of(column, recipe)[0] for column in columns}
        images = images_of(source, SEQUENCES if whole or None in read else set(map(str, read)))
        present = [name for name in images if name != BRAIN_MASK]
        for column in (one for one in columns if not _RADIOMICS.fullmatch(origin_of(one, recipe)[2])):
            raise InputError(
                f"the model reads the column {column}, which is not measured from images; give a table"
            )
        if recipe.sequence is None and len(present) == 1:
            recipe = recipe.model_copy(update={"sequence": present[0]})
        elif None in read:
            raise InputError(
                Message.of(
                    "the model's table did not name its sequence; give that one image, "
                    "or train with {--sequence}"
                )
            )
        self.source, self.recipe = source, recipe
        self.origins = {column: origin_of(column, recipe) for column in columns}
        self.pairs = list(dict.fromkeys((str(one), region) for one, region, _ in self.origins.values()))
        self.sequences = {sequence for sequence, _ in self.pairs}
        for name in (name for name in SEQUENCES if name in self.sequences and name not in present):
            raise InputError(f"the model needs a {name} image, and the study has only {', '.join(present)}")
        self.study = load_only(images, SEQUENCES if whole or not columns else self.sequences)

    def check_regions(self, known: Collection[str], who: str, remedy: str | Message) -> None:
        """Features of another region than the model learned from would give a wrong class."""
        if lacking := {region for _, region in self.pairs} - set(known):
            raise InputError(
                Message.of(
                    "the model reads {lacking}, and {who} outlines only {known}; {remedy}",
                    lacking=regions_text(lacking),
                    who=who,
                    known=regions_text(known),
                    remedy=remedy,
                )
            )

    def measure(self, labels: Reference) -> tuple[dict[str, float], list[str]]:
        """The columns, and warnings about the sequences' motion."""
        study = self._placed_on(labels)
        self.check_regions(labels.regions, "the mask", _MASK_REMEDY)
        images, labels = prepared(study, labels, self.sequences, self.recipe)
        row = extract_regions(images, labels, self.pairs, self._parameters())
        keys = {
            column: column_prefix(str(one), part) + name for column, (one, part, name) in self.origins.items()
        }
        for column in (column for column, key in keys.items() if key not in row):
            raise InputError(
                Message.of(
                    "the model reads {column}, which its radiomics settings do not give; "
                    "train with {--params}",
                    column=column,
                )
            )
        return {column: row[key] for column, key in keys.items()}, study.warnings

    def _parameters(self) -> Parameters:
        """The recipe's, asking for no more features than are read."""
        parameters, wanted = self.recipe.parameters, defaultdict(list)
        if parameters.left_to_pyradiomics:
            return parameters
        for _, kind, feature in sorted({tuple(name.split("_", 2)) for _, _, name in self.origins.values()}):
            if feature not in FEATURES.get(kind, ()):
                return parameters
            wanted[kind].append(feature)
        return parameters.model_copy(update={"featureClass": dict(wanted)})

    def _placed_on(self, labels: Volume) -> Study:
        """The mask may have been drawn on a sequence that the model does not read, and that had moved."""
        whole = study = self.study
        if not any(shares_voxels(labels.grid, one.grid) for one in study.volumes.values()):
            with suppress(InputError):  # Doubt about the other sequences stops nothing.
                whole = load_only(images_of(self.source, study.volumes), SEQUENCES)
        read = self.sequences | ({study.reference_name} if self.recipe.preparation == "brain" else set())
        placed = registered_to_mask(replace(whole, warnings=[]), labels, read)
        return replace(placed, volumes={name: placed.volumes[name] for name in study.volumes})


def images_of(source: StudySource, only: Collection[str] = SEQUENCES) -> Mapping[str, ImageSource]:
    return source if isinstance(source, Mapping) else find_sequences(Path(source), only=only)


def load_only(images: Mapping[str, ImageSource], sequences: Collection[str]) -> Study:
    return load_study(
        {name: one for name, one in images.items() if name in sequences or name not in SEQUENCES}
    )


def prepared(
    study: Study, labels: Reference, sequences: Collection[str], recipe: Recipe
) -> tuple[Images, Reference]:
    """The images and labels that features are measured on."""
    if recipe.preparation == "none":
        return {name: study.volumes[name] for name in sequences}, labels
    for name in sequences:
        placed_on(labels, study.volumes[name].grid)  # Refuses a mask of another scan.
    if recipe.preparation == "brain":
        # The mask lies in the reference image's space, to which the other sequences are registered.
        needed = {
            name: one for name, one in study.volumes.items() if name in (*sequences, study.reference_name)
        }
        brain = prepare(replace(study, volumes=needed))
        channels = {name: brain.image[..., SEQUENCES.index(name)] * _Z_SCALE for name in sequences}
        images = {name: Volume(channel, brain.grid.affine) for name, channel in channels.items()}
        on_brain = Volume(labels_on(labels, brain.grid, "the mask"), brain.grid.affine)
        return images, labels.like(trimmed(on_brain))
    grid = study.volumes[next(name for name in SEQUENCES if name in sequences)].grid.isotropic()
    # Left-posterior-superior order, as in BraTS: the surface mesh depends slightly on it.
    flip = translation([grid.shape[0] - 1, grid.shape[1] - 1, 0]) @ np.diag([-1, -1, 1, 1])
    grid = Grid(grid.shape, grid.affine @ flip)
    grid = grid if recipe.parameters.setting.normalize else _around(labels, grid)
    images = {name: resample(study.volumes[name], grid) for name in sequences}
    return images, labels.like(resample(labels, grid, nearest=True))


def augmented(images: Images, labels: Reference, rng: np.random.Generator) -> tuple[Images, Reference]:
    """The tumor flipped, turned by quarter turns, tilted, and with noise added."""
    turn = Rotation.create_group("O")[rng.integers(24)]
    turn *= Rotation.from_rotvec(rng.uniform(-1, 1, 3) * _TILT_DEGREES, degrees=True)
    affine = np.eye(4)
    affine[:3, :3] = turn.as_matrix() * rng.choice([-1, 1], 3)
    grid = _around(labels, Grid((1, 1, 1), affine))
    noisy = {}
    for name, image in images.items():
        turned = resample(image, grid).array
        noisy[name] = Volume(turned + rng.standard_normal(grid.shape, np.float32) * _NOISE, grid.affine)
    return noisy, labels.like(resample(labels, grid, nearest=True))


def _around(labels: Volume, grid: Grid) -> Grid:
    low, high = grid.bounds_of_grid(labels.grid)
    return grid.crop(np.array([np.floor(low) - _MARGIN_VOXELS, np.ceil(high) + _MARGIN_VOXELS]).astype(int))
