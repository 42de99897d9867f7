"""One module a command, with a function or a group named `command`. `program.COMMANDS` lists them."""
