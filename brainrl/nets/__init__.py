"""The U-Net, its supervised trainer, and the loading of any network."""
