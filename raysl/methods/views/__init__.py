"""Methods that need several views of a row: Co-Training, Co-EM and OLTV."""
