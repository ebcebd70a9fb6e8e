"""Every feature through every interface that has it, beside its best peer."""
