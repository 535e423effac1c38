"""All that is particular to the Ethos-U85."""
