"""Other tools' files, read into spec records and written from them."""
