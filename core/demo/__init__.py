"""A synthetic mountain county whose site quality and mortality follow known functions."""
