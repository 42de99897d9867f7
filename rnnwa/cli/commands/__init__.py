"""One module a command. Each has `command`: a function, or a group of them. `app.COMMANDS` lists them."""
