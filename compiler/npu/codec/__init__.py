"""The compression of weight streams, which all the families share."""
