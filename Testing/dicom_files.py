"""Synthetic volumes written as DICOM, in the ways that scanners and archives store them."""

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import EnhancedMRImageStorage, ExplicitVRLittleEndian, MRImageStorage, generate_uid

from brainrl.imaging.geometry import LPS_TO_RAS

DESCRIPTIONS = {"t1": "AX T1", "t1ce": "AX T1 POST", "t2": "t2_tse_tra", "flair": "t2_tirm_tra_dark-fluid"}


def uid(*seeds):
    return generate_uid(entropy_srcs=[repr(seeds)])


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def write_series(
    folder, volume, description="AX T1", number=1, *, enhanced=False, jpeg=False, slopes=None, **tags
):
    """The files, in slice order. Their names and the frames are shuffled. A tag set to None is left out."""
    folder.mkdir(parents=True, exist_ok=True)
    affine, count = LPS_TO_RAS @ volume.affine, volume.array.shape[2]
    lengths = np.linalg.norm(affine[:3, :3], axis=0)
    person, date = tags.get("PatientID", "MRN4711"), tags.get("StudyDate", "20200102")
    shared = {
        "SpecificCharacterSet": "ISO_IR 192", "PatientName": "Müller^Hildegard", "PatientID": person,
        "PatientAge": "061Y", "StudyDate": date, "StudyInstanceUID": uid(person, date), "Modality": "MR",
        "SeriesInstanceUID": uid(person, date, number, description), "SeriesNumber": number,
        "FrameOfReferenceUID": uid(person, date, "frame"), "SeriesDescription": description,
        "ImageType": ["ORIGINAL", "PRIMARY", "M"], "Rows": volume.array.shape[1],
        "Columns": len(volume.array), "BitsStored": 16,
        "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2", "BitsAllocated": 16,
        "HighBit": 15, "PixelRepresentation": 1,
        "SOPClassUID": EnhancedMRImageStorage if enhanced else MRImageStorage,
    }  # fmt: skip
    plane = {"ImageOrientationPatient": (affine[:3, :2] / lengths[:2]).T.ravel().round(6).tolist()}
    measures = {"PixelSpacing": lengths[1::-1].round(6).tolist(), "SliceThickness": round(lengths[2], 4)}
    places = [{"ImagePositionPatient": (affine @ (0, 0, k, 1))[:3].round(4).tolist()} for k in range(count)]
    scales = [{"RescaleSlope": one, "RescaleIntercept": -8} if one else {} for one in slopes or [0] * count]
    stored = [
        np.rint((pixels + 8) / scale["RescaleSlope"] if scale else pixels).astype("<i2")
        for pixels, scale in zip(volume.array.T, scales, strict=True)
    ]
    order = np.random.default_rng(number).permutation(count)
    if not enhanced:
        return [
            _save(folder / f"IM{number}{name:04}", stored[k], jpeg,
                  shared | plane | measures | places[k] | scales[k] | {"InstanceNumber": count - k} | tags)
            for k, name in enumerate(order)
        ]  # fmt: skip
    groups = {
        "NumberOfFrames": count,
        "SharedFunctionalGroupsSequence": [
            item(PlaneOrientationSequence=[item(**plane)], PixelMeasuresSequence=[item(**measures)])
        ],
        "PerFrameFunctionalGroupsSequence": [
            item(
                PlanePositionSequence=[item(**places[k])],
                PixelValueTransformationSequence=[item(**scales[k])],
            )
            for k in order
        ],
    }
    return [_save(folder / f"MF{number}", np.stack(stored)[order], jpeg, shared | groups | tags)]


def write_study(folder, volumes, *, flat=False, **options):
    for number, (name, volume) in enumerate(volumes.items(), 2):
        write_series(
            folder if flat else folder / f"SE{number}", volume, DESCRIPTIONS[name], number, **options
        )
    return folder


def _save(path, pixels, jpeg, tags):
    dataset = item(**{key: value for key, value in tags.items() if value is not None})
    dataset.SOPInstanceUID = uid(str(path))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.PixelData = pixels.tobytes()
    if jpeg:
        frames = [_lossless_jpeg(frame, path) for frame in pixels.reshape(-1, *pixels.shape[-2:])]
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
        dataset.PixelData = pydicom.encaps.encapsulate(frames)
    dataset.save_as(path, enforce_file_format=True)
    return path


def _lossless_jpeg(pixels, path):
    scratch = path.with_suffix(".dcm")
    sitk.WriteImage(sitk.GetImageFromArray(pixels), scratch, useCompression=True, compressor="JPEG")
    encoded = pydicom.dcmread(scratch)
    scratch.unlink()
    assert encoded.file_meta.TransferSyntaxUID == pydicom.uid.JPEGLosslessSV1
    return next(pydicom.encaps.generate_frames(encoded.PixelData, number_of_frames=1))
