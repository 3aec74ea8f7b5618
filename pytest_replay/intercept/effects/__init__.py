"""What an application does other than by HTTP: email, sockets, child processes, functions and sign-in."""
