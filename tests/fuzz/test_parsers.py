"""Whatever a parser is given, only its own refusal comes out."""

import pytest
from hypothesis import given

from tests.fuzz.inputs import mangled, tries
from tests.fuzz.parsers import PARSERS


@pytest.mark.parametrize("name", PARSERS)
def test_only_a_clear_refusal_comes_out(name):
    parser = PARSERS[name]

    @tries(10)
    @given(mangled(*parser.examples))
    def read(text):
        parser(text)

    read()
