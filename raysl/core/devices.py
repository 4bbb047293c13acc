"""Whether this process may load a model on a GPU."""

# Ray leaves every card visible to a task that was given none, so a worker says so here.
may_use_gpu = True
