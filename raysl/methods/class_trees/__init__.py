"""Binary hierarchies of classes, alone and with Co-Training."""
