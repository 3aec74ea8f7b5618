"""This folder goes on the path of Python children, which may lack this package. It imports none of it."""
