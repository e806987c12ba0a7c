"""The Datasette plugin, which Datasette imports through an entry point.

Datasette has no hook that chooses a connection's class, so the plugin replaces sqlite3.connect.
"""

from . import install

install()
