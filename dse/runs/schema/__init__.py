"""How a run is stored, and the migrations from each earlier format."""
