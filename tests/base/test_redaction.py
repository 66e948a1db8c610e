import pytest

from shelfscope.base.redaction import HIDDEN, Redactor


@pytest.mark.parametrize("lead", ["Bearer ", "token=", "https://x.test/?key=", '"api_key": "'])
def test_a_secret_is_recognised_by_what_stands_before_it(lead):
    assert Redactor()(f"{lead}abcdef123456 next") == f"{lead}{HIDDEN} next"
