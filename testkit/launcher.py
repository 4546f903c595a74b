"""`python -I launcher.py MODULE [ARGUMENT]...` calls `main()` in a module of this repository.

It needs no PYTHONPATH, which a proxy under test may not pass on to its server.
"""

import importlib
import os
import sys

if __name__ == "__main__":
    sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
    importlib.import_module(sys.argv.pop(1)).main()
