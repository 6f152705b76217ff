"""How modules are found when the launcher has started Python without `site`.

`site` runs every .pth file in the installation, which can take several times as long as a warm search. A search
imports only the standard library and this package, so `site` waits for the first import of anything else.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


def defer_site(home: str) -> None:
    """`home` is the directory that holds this package."""
    sys.meta_path.append(_LateSite(home))


class _LateSite:
    """The last finder to be asked."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._loaded = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        # `copy` and `pickle` try to import Jython's `org`.
        if self._loaded or path is not None or name in sys.stdlib_module_names or name == "org":
            return None
        self._loaded = True
        import os
        import site
        from importlib.util import find_spec

        sys.path.append(self._home)  # first, since what was installed with us is what we need
        site.ENABLE_USER_SITE = True  # -I turned it off; a virtual environment still does
        site.USER_BASE = os.path.expanduser("~/.local")
        site.main()
        return find_spec(name)
