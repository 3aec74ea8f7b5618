"""A gate decides, from which of a candidate's runs differ, whether a test passes."""
