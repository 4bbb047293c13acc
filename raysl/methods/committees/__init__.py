"""What the committee methods are built from: members, views, samples and the choice of rows."""
