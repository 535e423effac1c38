"""Design-space exploration. `dse.api` is public; every other module is private."""

from dse.shadowing import require_own_compiler

require_own_compiler()
