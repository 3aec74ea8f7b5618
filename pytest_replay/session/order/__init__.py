"""Requests that overlap: noting the order in which they finish, and keeping to it offline."""
