import pyarrow as pa
import pytest

from raysl.backends.ray.packing import pack


@pytest.mark.parametrize("copy", [False, True])
def test_a_slice_of_a_wide_table_travels_whole_and_alone(copy):
    def part(words):
        numbers = {f"x{n}": range(n, n + 30_000) for n in range(10)}
        return pa.table(numbers | {"word": pa.array(words * 15_000).dictionary_encode()})

    table = pa.concat_tables([part(["a", None]), part(["b", "c"])])
    for rows in table, table[29_990:30_010], table.to_batches()[1][5:9]:
        packed = pack(rows, copy=copy)
        assert type(packed.open()) is type(rows)
        assert packed.open().to_pydict() == rows.to_pydict()
        assert packed.n_bytes < 2 * rows.nbytes + 10_000
