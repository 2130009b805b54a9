"""What is sampled: each distribution over the risks, by direct draws and as a PyMC model."""
