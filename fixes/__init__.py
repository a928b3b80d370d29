"""Each fix is a plan, held as data. Only the executor, which runs plans, can change a machine."""
