"""The best strings of any model, by branch and bound. Start reading at `best`."""
