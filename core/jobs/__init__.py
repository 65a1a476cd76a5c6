"""One module for each tool: it reads the files, calls the methods and writes the results."""
