"""The command line: its entry point, its parser and the flags that commands share."""
