"""DICOM: headers, series, their sequences and voxels, and segmentations. pydicom loads on first use."""

import warnings

# pydicom's warnings about odd tags quote their values, which can be a patient's name.
warnings.filterwarnings("ignore", module=r"(pydicom|highdicom|brainrl\.imaging\.dicom(_export)?)(\.|$)")
