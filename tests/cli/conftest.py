import pytest
from program import write_case


@pytest.fixture
def case(tmp_path):
    return write_case(tmp_path)
