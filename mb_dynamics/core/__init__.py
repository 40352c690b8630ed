"""What every package needs and none owns: compilation, the cache, arrays, errors and files."""
