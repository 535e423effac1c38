"""All that is particular to the Ethos-U55 and U65."""
