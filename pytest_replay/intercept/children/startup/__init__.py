"""This folder goes on the path of Python children, which may lack this package, and Node loads a script from it."""

VARIABLE = "PYTEST_REPLAY_CHILD"  # JSON: our port, the child's credential, and the variables that Python undoes
