"""Agents that move boxes onto their targets."""
