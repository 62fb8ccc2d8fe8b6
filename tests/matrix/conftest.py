import pytest

pytest.register_assert_rewrite("matrix.cell", "matrix.manual")
