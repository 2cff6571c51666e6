"""The job that outlines a target in one study."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.study import ImageSource, StudySource
from brainrl.jobs.localizing import read_beside_torch, search
from brainrl.jobs.study_files import write_findings
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.segment.results import Segmentation
from brainrl.storage.files import Folder
from brainrl.targets import target_named
from brainrl.targets.tumor import TUMOR


@hides_patient
@falls_back_to_cpu
def segment(
    study: StudySource,
    out: Folder | None = None,
    *,
    target: str = TUMOR.name,
    boxes: Sequence[Box] = (),
    findings: Sequence[Box] = (),
    mask: ImageSource | None = None,
    preset: str | Path | None = None,
    model: Path | str | None = None,
    tumor_model: Path | str | None = None,
    min_confidence: float = 0.5,
    keep_prepared: bool = False,
    scene: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Segmentation:
    """Find the tumors in a study, or another target; outline them, and measure their parts.

    A bilateral target has one model, takes one box a side and no mask, and gives a `BilateralSegmentation`.

    Args:
        study: A case folder, or a file or `Volume` for any of t1, t1ce, t2 and flair.
        out: Where to write `segmentation.nii.gz`, `result.json`, `preview.png`, `report.html` and, for DICOM,
            `segmentation.dcm`. Without it, nothing is written.
        boxes: Outline only what lies inside these boxes, in place of searching.
        findings: Outline the tumors at these boxes, in place of searching. As with the search's own
            findings, a tumor may reach beyond its box. They may go with `boxes`.
        mask: Refine this rough mask, on any grid, in place of searching. One value marks the whole tumor;
            several are read as 1 non-enhancing core, 2 edema, and 3 or 4 enhancing tumor.
        preset: Run this preset's pipeline, such as `dtcwt-drl`, in place of the model's own.
        model: A segmentation model folder, in place of the shipped one.
        tumor_model: The model that gives findings and evidence, in place of the shipped one.
        min_confidence: Leave out less confident findings.
        keep_prepared: Return the brain mask and the prepared sequences in `prepared`.
        scene: Also write `scene.mrb`. It needs the `scene` extra.

    Raises:
        InputError: If the study, a box, the mask or a model cannot be used, or if a tumor reaches far
            beyond the reference image.
    """
    if (boxes or findings) and mask is not None:
        raise InputError("give boxes or a mask, not both")
    sought, stopwatch = target_named(target), Stopwatch(progress)
    if sought.bilateral and mask is not None:
        raise InputError(f"a mask of the {target} cannot be refined; outline it, then edit that")
    if not sought.refiner and (preset or tumor_model):
        raise InputError(f"the {target} has one model, so it takes no preset and no tumor model")
    loaded, prepared = read_beside_torch(sought, study, stopwatch)
    mask_files = loaded.mask_files(mask)
    from brainrl.localize.localizer import load_localizer
    from brainrl.segment.lesions import outline_lesions, user_prompt
    from brainrl.segment.model import load_pipeline

    prompt = None if sought.bilateral else user_prompt(loaded, prepared, boxes, findings, mask)
    starts = None if boxes or findings or prompt else ()
    searching_model = tumor_model if sought.refiner else model
    if not sought.bilateral:
        pipeline, models = load_pipeline(model, preset, load_localizer(searching_model, device, sought)[0])
    network, card, searched = search(
        sought, prepared, searching_model, device, stopwatch, starts, min_confidence
    )
    found = searched.localization(loaded, card, stopwatch)
    if sought.bilateral:
        from brainrl.bilateral.outlining import outline_sides

        result: Segmentation = outline_sides(
            network, loaded.reference.grid, searched, found, [*findings, *boxes], stopwatch
        )
    else:
        found = replace(found, models=found.models | models)
        result = outline_lesions(pipeline, loaded, searched, found, prompt, stopwatch)
    if out is not None:
        write_findings(out, loaded, prepared, result, scene, mask_files)
    return replace(result, prepared=prepared.volumes()) if keep_prepared else result
