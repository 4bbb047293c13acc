"""What a fitted model of any method needs to be put to work: promises, and reasons."""
