"""Reinforcement learning that knows nothing about images."""
