"""For the modules that do not import `brainrl.storage` yet."""

from brainrl.storage.files import free_path as free_path
