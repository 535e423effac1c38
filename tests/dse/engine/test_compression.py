import zlib
from contextlib import suppress

import pytest

from dse.engine.compression import compressed, decompressed

TEXT = b",".join(b"%d" % (number * number % 97) for number in range(300))


@pytest.mark.parametrize("compress", [compressed, zlib.compress])
def test_damage_is_refused_or_changes_nothing(compress):
    whole = compress(TEXT)
    assert decompressed(whole) == TEXT
    for at in range(len(whole)):
        with pytest.raises(ValueError):
            decompressed(whole[:at])
        with suppress(ValueError):
            assert decompressed(whole[:at] + bytes([whole[at] ^ 0xE0]) + whole[at + 1 :]) == TEXT
