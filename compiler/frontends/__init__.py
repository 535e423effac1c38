"""One room for each container of models: it imports into the IR, and packages the result."""
