"""Utilities that all packages share: compilation, the cache, arrays, errors and files."""
