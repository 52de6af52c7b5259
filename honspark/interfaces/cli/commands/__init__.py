"""One module per command, which defines a function, or a Typer group, with the name of the module."""
