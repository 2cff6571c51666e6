"""The job that outlines the tumors in one study."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainrl.errors import InputError
from brainrl.imaging.geometry import Box, Volume
from brainrl.imaging.labels import segments_of
from brainrl.imaging.masks import describe_mask, read_tumor_mask
from brainrl.imaging.preparing.drawn import drawn_on
from brainrl.imaging.privacy import hides_patient
from brainrl.imaging.reference import Reference
from brainrl.imaging.resample import resample
from brainrl.imaging.study import ImageSource, StudySource
from brainrl.jobs.localizing import read_and_prepare
from brainrl.jobs.study_files import write_findings
from brainrl.progress import Progress, Stopwatch, silent
from brainrl.rl.fallback import falls_back_to_cpu
from brainrl.segment.labels import to_labels, volumes_ml
from brainrl.segment.prompts import prompt_from_boxes, prompt_from_findings, prompt_from_mask
from brainrl.segment.results import Segmentation
from brainrl.storage.files import Folder


@hides_patient
@falls_back_to_cpu
def segment(
    study: StudySource,
    out: Folder | None = None,
    *,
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
    """Find the tumors in a study, outline them, and measure their parts.

    Args:
        study: A case folder, or a file or `Volume` for any of t1, t1ce, t2 and flair.
        out: Where to write `segmentation.nii.gz`, `result.json`, `preview.png`, `report.html` and, for DICOM,
            `segmentation.dcm`. Without it, nothing is written.
        boxes: Outline only what lies inside these boxes, in place of searching.
        findings: Outline the tumors at these boxes, in place of searching. As with the search's own
            findings, a tumor may reach beyond its box. They may go with `boxes`.
        mask: Refine this rough mask, on any grid, in place of searching. One value marks the whole tumor;
            several are read as 1 non-enhancing core, 2 edema, and 3 or 4 enhancing tumor.
        preset: Run this preset's chain, such as `dtcwt-drl`, in place of the model's own.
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
    stopwatch = Stopwatch(progress)
    with ThreadPoolExecutor(1) as pool, stopwatch.stage("prepare"):
        reading = pool.submit(read_and_prepare, study)  # While torch is being imported.
        from brainrl.localize.findings import localize_prepared
        from brainrl.localize.localizer import load_localizer, seen_share
        from brainrl.segment.measuring import (
            check_covered,
            lesions_of,
            refinement_steps,
            warnings_about,
            without_empty,
        )
        from brainrl.segment.model import load_pipeline

        localizer, tumor_card = load_localizer(tumor_model, device)
        pipeline, card = load_pipeline(model, preset, localizer)
        loaded, prepared = reading.result()
    grid, sequences, mask_files = loaded.reference.grid, prepared.sequences, loaded.mask_files(mask)
    prompt = prompt_from_boxes(boxes, prepared, grid, findings) if boxes or findings else None
    if mask is not None:
        painted = read_tumor_mask(mask)
        moved = prepared.to_reference.get(drawn_on(painted, loaded.volumes), np.eye(4))
        prompt = prompt_from_mask(replace(painted, affine=moved @ painted.affine), describe_mask(mask), prepared)
    found, evidence = localize_prepared(
        localizer,
        tumor_card,
        loaded,
        prepared,
        stopwatch,
        min_confidence=min_confidence,
        search=prompt is None,
        keep_prepared=keep_prepared,
    )
    assert evidence is not None
    prompt = prompt or prompt_from_findings([finding.box for finding in found.findings], prepared.grid)
    outline = pipeline.outline(prepared, evidence, prompt, stopwatch)
    with stopwatch.stage("measure"):
        regions = pipeline.regions(sequences)
        tumor = to_labels(outline.final, regions) > 0
        check_covered(Volume(tumor, prepared.grid.affine), grid, loaded.reference_name)
        steps = refinement_steps(outline, prepared.grid, grid, regions)
        final = steps[-1].labels if steps else Volume(np.zeros((1, 1, 1), np.uint8), grid.affine)
        found, lesions = without_empty(found, lesions_of(final, prompt.boxes, regions))
        denoising = [f"wavelet denoising of {', '.join(outline.denoised)}"] if outline.denoised else []
        added: dict[str, Any] = {
            "models": {**found.models, "refiner": card.summary},
            "preprocessing": [*found.preprocessing, *denoising],
        }
        result = Segmentation(
            **vars(found) | added,
            labels=Reference.of(resample(final, grid, nearest=True), regions),
            segments=segments_of(regions),
            volumes_ml=volumes_ml(final.array, grid.voxel_mm3, regions),
            lesions=lesions,
            steps=steps if lesions else [],
            seen_share=seen_share(evidence, tumor),
        )
        result.warnings.extend(warnings_about(outline, prompt, result, evidence, sequences, regions))
    if out is not None:
        write_findings(out, loaded, prepared, result, scene, mask_files)
    return result
