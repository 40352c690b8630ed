"""CSV tables in and out, a chunk at a time, so that memory stays bounded."""
