# Types of the C module: one stub for each file of native/bindings.
from .arrays import *  # noqa: F403
from .bench import *  # noqa: F403
from .blocks import *  # noqa: F403
from .grep import *  # noqa: F403
from .index import *  # noqa: F403
from .locale import *  # noqa: F403
from .mapped_text import *  # noqa: F403
from .match import *  # noqa: F403
from .model import *  # noqa: F403
from .pool import *  # noqa: F403
from .server import *  # noqa: F403
from .simd import *  # noqa: F403
from .system import *  # noqa: F403
from .tree import *  # noqa: F403
from .walk import *  # noqa: F403
from .watch import *  # noqa: F403
from .wc import *  # noqa: F403
