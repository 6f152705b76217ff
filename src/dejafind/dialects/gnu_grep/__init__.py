"""`deja gnu-grep`: GNU grep's command line. requests.py parses it, and running.py searches and prints."""

from dejafind.dialects.gnu_grep.flags import COMMAND as COMMAND
from dejafind.dialects.gnu_grep.requests import parse as parse
from dejafind.dialects.gnu_grep.running import run as run
