"""Site quality: forest types, site form, grades and the site model."""
