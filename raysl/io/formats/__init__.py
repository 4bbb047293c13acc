"""One reader a file format. Each has ``read(source) -> Opened``."""
