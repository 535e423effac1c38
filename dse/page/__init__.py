"""report.html, the interactive page of a run and its decision."""
