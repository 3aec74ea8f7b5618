"""What runs in a Python child that has joined a run. It must start fast, and may import only the standard library."""
