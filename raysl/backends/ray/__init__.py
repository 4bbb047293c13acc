"""The Ray backend, and the ways to reach a Ray: attached, embedded or through its Jobs API."""
