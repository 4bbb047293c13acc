"""Label spreading over a neighbour graph of the whole pool."""
