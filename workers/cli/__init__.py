"""The `douse` command. Its modules import heavy libraries only inside a command."""
