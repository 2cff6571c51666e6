"""The tumor model learns a region, and is scored on it, only from masks that know it."""

import numpy as np
import pytest
from cli.test_train_tumor_command import QUICK, small_study

from brainrl import jobs
from brainrl.errors import InputError
from brainrl.imaging.datasets import LabelledCase
from brainrl.imaging.geometry import Volume
from brainrl.imaging.masks import read_tumor_mask
from brainrl.imaging.preparing.prepare import prepare
from brainrl.imaging.study import load_study
from brainrl.imaging.synthetic.augment import Augmentation, PackedCase
from brainrl.imaging.synthetic.dataset import AugmentedDataset
from brainrl.imaging.synthetic.phantom import phantom_study
from brainrl.nets.evidence import EvidenceNet, EvidenceSettings
from brainrl.nets.training import EvidenceTrainer

ALL, WHOLE, CORE, NONE = (0, 1, 2, 3), (0, 1, 1, 1), (0, 1, 0, 3), (0, 0, 0, 0)


@pytest.fixture(scope="module")
def packed():
    volumes, labels = phantom_study(0, sequences=["t1ce"], spacing_mm=2)
    study = prepare(load_study(volumes))

    def pack(relabel):
        mask = read_tumor_mask(Volume(np.array(relabel)[labels.array], labels.affine))
        return PackedCase.of(LabelledCase.of_mask("", study, mask, ""))

    return pack


@pytest.mark.parametrize(
    ("relabel", "taught"), [(ALL, [True] * 3), (WHOLE, [True, False, False]), (CORE, [False, True, True])]
)
def test_only_known_regions_have_a_gradient(packed, relabel, taught):
    settings, network, gradients = EvidenceSettings(widths=[8, 8], patch_mm=32), EvidenceNet([8, 8]), []
    network.register_forward_hook(lambda _, __, logits: logits.register_hook(gradients.append) and None)
    trainer = EvidenceTrainer(network, AugmentedDataset([packed(relabel)], Augmentation()), settings)
    trainer.update(0, 100, np.random.default_rng(0))
    assert (gradients[0].abs().sum(dim=(0, 2, 3, 4)) > 0).tolist() == taught


def test_a_lesion_cut_from_a_whole_tumor_mask_tells_nothing_of_parts(packed):
    healthy = packed(NONE)
    source, center = (
        AugmentedDataset([healthy, packed(WHOLE)], Augmentation()),
        np.array(healthy.tissue.shape) / 2,
    )
    plain, implanted = (source.draw(healthy, center, (64,) * 3, n, np.random.default_rng(0)) for n in (0, 20))
    assert implanted.synthetic
    assert (plain.known, implanted.known) == ([True] * 3, [True, False, False])


def cases(folder, save_case, *relabels):
    for seed, relabel in enumerate(relabels):
        volumes, labels, _ = small_study(seed)
        save_case(folder / f"case{seed}", volumes, Volume(np.uint8(relabel)[labels.array], labels.affine))
    return folder


def test_boxes_are_neither_scored_on_a_core_nor_learned_from_one(tmp_path, save_case):
    metrics = jobs.evaluate_tumor(cases(tmp_path / "mixed", save_case, ALL, CORE))
    assert (list(metrics["cases"]), metrics["warnings"][0][:6]) == (["case0"], "1 of 2")
    cores = cases(tmp_path / "cores", save_case, CORE, CORE)
    for job in (jobs.evaluate_tumor, jobs.train_tumor):
        with pytest.raises(InputError, match="has a mask of the whole tumor"):
            job(cores, tmp_path / "out")


def test_a_model_that_never_saw_parts_outlines_none(tmp_path, save_case):
    data = cases(tmp_path / "data", save_case, WHOLE, WHOLE)
    jobs.train_tumor(data, tmp_path / "model", steps_scale=QUICK)
    result = jobs.segment(
        data / "case0", mask=data / "case0/case0_seg.nii.gz", tumor_model=tmp_path / "model"
    )
    assert (result.segments, list(result.volumes_ml)) == ({2: "whole"}, ["whole"])
