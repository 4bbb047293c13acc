"""From what a user hands over to what a method trains on."""
