"""`deja gnu-find`: GNU find's command line.

parsing.py reads it by the table in flags.py, and expression.py compiles it to steps. The kernel takes the
tests among those, and running.py the actions. An expression that changes nothing gets its entries from the
engine, in batches.py. Any other, and any entry that meets an error there, takes the live walk of walking.py.
"""

from dejafind.dialects.gnu_find.flags import COMMAND as COMMAND
from dejafind.dialects.gnu_find.parsing import parse as parse
from dejafind.dialects.gnu_find.starting import run as run
