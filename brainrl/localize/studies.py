"""A study as a target's models read it. Importing this does not import torch."""

from dataclasses import replace

from brainrl.errors import InputError
from brainrl.imaging.preparing.prepare import PreparedStudy, prepare
from brainrl.imaging.sequences import SEQUENCE_TITLES
from brainrl.imaging.study import Study, StudySource, load_study
from brainrl.localize.slices import is_single_slice, prepared_slice
from brainrl.messages import Message
from brainrl.targets.target import Target


def load_for(target: Target, source: StudySource) -> Study:
    """With only the sequences that show the target."""
    study, first = load_study(source), target.sequences[0]
    volumes = {name: volume for name, volume in study.volumes.items() if name in target.sequences}
    if not volumes:
        raise InputError(
            Message.of(
                "the {target} needs {needed}, and this study has only {given}; give it with {option}",
                target=target.name,
                needed=SEQUENCE_TITLES[first],
                given=", ".join(study.volumes),
                option=Message.option(first),
            )
        )
    return replace(study, volumes=volumes)


def read_for(target: Target, source: StudySource) -> tuple[Study, PreparedStudy]:
    study = load_for(target, source)
    is_slice = target.bilateral and is_single_slice(study.reference.grid)
    return study, prepared_slice(study) if is_slice else prepare(study)
