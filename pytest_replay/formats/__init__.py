"""JSON values, and the files and HTTP bodies that hold them. Nothing here knows of runs."""
