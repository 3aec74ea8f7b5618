"""The processes that a run starts. Python ones join it, and all others get its proxy."""
