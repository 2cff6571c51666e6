"""Reading and writing images and masks, whatever their format."""
