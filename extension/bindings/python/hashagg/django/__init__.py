"""A Django database backend: set ENGINE to "hashagg.django"."""
