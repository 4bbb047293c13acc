"""Co-Training by Committee, with self-training and COREG as its smallest cases."""
