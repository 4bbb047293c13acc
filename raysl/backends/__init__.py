"""Where work runs: in process or on Ray. Nothing here knows an algorithm."""
