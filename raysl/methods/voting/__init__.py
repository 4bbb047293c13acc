"""Methods in which a majority teaches the rest: Tri-Training, Co-Forest and Democratic."""
