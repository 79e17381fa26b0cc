"""Files and other libraries' objects, read into graphs."""
