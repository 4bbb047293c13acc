"""Methods that ask an oracle for labels."""
