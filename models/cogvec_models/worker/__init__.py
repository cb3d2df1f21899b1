"""Code that runs only in the child process. It alone may import torch."""
