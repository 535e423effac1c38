"""The limits of one operation, and the rewrites that only this family has."""
