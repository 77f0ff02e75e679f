"""Small fully connected networks on plain arrays, and their training by Rprop."""
