"""`FieldsBuilder`, component fields and hints."""

import pytest

import raddle as ti

pytestmark = pytest.mark.usefixtures("arch")


def test_destroying_a_tree_ends_only_its_own_fields():
    kept, x, builder = ti.field(int, 4), ti.Vector.field(2, int), ti.FieldsBuilder()
    builder.dense(ti.i, 4).place(x)
    tree = builder.finalize()
    first = x.get_scalar_field(0)

    @ti.kernel
    def run():
        for i in x:
            x[i] = [i, 1]
            kept[i] = first[i]

    run()
    tree.destroy()
    assert kept.to_numpy().tolist() == [0, 1, 2, 3]
    for use in run, x.to_numpy, first.to_numpy, tree.destroy:
        with pytest.raises(ti.RaddleRuntimeError, match="destroyed"):
            use()
    with pytest.raises(ti.RaddleRuntimeError, match="already finalized"):
        builder.finalize()


def test_a_component_field_shares_its_memory():
    x = ti.Matrix.field(2, 3, int, shape=4, offset=-1, layout=ti.Layout.SOA)
    x.get_scalar_field(1, 0).fill(5)
    x.get_scalar_field(0, 2)[-1] = 7
    assert x[-1].to_list() == [[0, 0, 7], [5, 0, 0]]
    with pytest.raises(ti.RaddleArgumentError, match="has no component"):
        x.get_scalar_field(0, 3)


def test_hints_change_nothing():
    x = ti.field(int, 4)

    @ti.kernel
    def run():
        ti.cache_read_only(x)
        for i in x:
            x[ti.loop_unique(i, covers=x)] = ti.assume_in_range(i + 1, i, 0, 2)

    run()
    assert x.to_numpy().tolist() == [1, 2, 3, 4]
