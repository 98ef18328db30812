# `make release` replaces this file.
__version__ = "0.0.0.dev0"
