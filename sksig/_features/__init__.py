"""Explicit features of paths: windows, and their matches with shapelets."""
