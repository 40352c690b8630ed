"""Reads and writes CSV tables one chunk at a time, so that memory stays bounded."""
