"""The proxy, for programs that cannot join a run. It is imported only once one is started."""
