"""PSNR after synthetic noise, beside scikit-image: python Testing/benchmarks/denoising.py CASE

CASE is a skull-stripped study. The noise is 20% of the brain's spread, and PSNR is taken inside the brain.
scikit-image is told the noise level, because the zero background would make it estimate none.
"""

import sys

import numpy as np
from skimage.metrics import peak_signal_noise_ratio
from skimage.restoration import denoise_wavelet

from brainrl import jobs
from brainrl.imaging.geometry import Volume, as_slices, mask_bounds
from brainrl.imaging.study import load_study


def scores(volume, kind, rng):
    clean = volume.array[as_slices(mask_bounds(volume.array > 0))].astype(np.float32)
    brain = clean > 0
    sigma = 0.2 * float(clean[brain].std())
    real, imaginary = sigma * rng.standard_normal((2, *clean.shape), np.float32)
    noisy = (np.hypot(clean + real, imaginary) if kind == "Rician" else clean + real) * brain
    images = {
        "noisy": noisy,
        "scikit-image": denoise_wavelet(noisy, sigma=sigma),
        "scikit-image, sym4": denoise_wavelet(noisy, sigma=sigma, wavelet="sym4"),
        "BrainRL": jobs.denoise(Volume(noisy, volume.affine)).volume.array,
    }
    return {
        name: peak_signal_noise_ratio(clean[brain], image[brain], data_range=clean.max())
        for name, image in images.items()
    }


def main(case):
    rng, volumes = np.random.default_rng(0), load_study(case).volumes
    for kind in ("Gaussian", "Rician"):
        for sequence, volume in volumes.items():
            row = ", ".join(f"{name} {psnr:.1f} dB" for name, psnr in scores(volume, kind, rng).items())
            print(f"{kind}, {sequence}: {row}")


if __name__ == "__main__":
    main(*sys.argv[1:])
