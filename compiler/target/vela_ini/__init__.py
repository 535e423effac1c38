"""Vela's ini format, read and written."""
