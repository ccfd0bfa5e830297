"""Meshes: relations against brute force, attributes, patches, gradients and errors."""

import itertools

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import raddle as ti
from raddle.math import vec3

KINDS = ["verts", "edges", "faces", "cells"]


def soup(corners, vertex_count, element_count, seed=0):
    """Elements that meet in any way at all, and leave some vertices unused."""
    random = np.random.default_rng(seed)
    used = random.permutation(vertex_count)[2:]
    return np.array([random.choice(used, corners, replace=False) for _ in range(element_count)])


def sheet(side):
    """Shuffled triangles that cover a square."""
    random = np.random.default_rng(1)
    ids = random.permutation(side * side).reshape(side, side)
    a, b, c, d = (part.ravel() for part in (ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]))
    return random.permutation(np.concatenate([np.stack([a, b, c], 1), np.stack([a, c, d], 1)]))


def brute_force(elements, vertex_count):
    """Each relation, by the dimensions of its ends, in the documented order."""
    top, rows = elements.shape[1] - 1, elements.tolist()
    between = (
        sorted({part for row in rows for part in itertools.combinations(sorted(row), size)})
        for size in range(2, top + 1)
    )
    kinds = [[(vertex,) for vertex in range(vertex_count)], *between, rows]
    corners = {
        (2, 1): [(0, 1), (1, 2), (2, 0)],
        (3, 1): list(itertools.combinations(range(4), 2)),
        (3, 2): list(itertools.combinations(range(4), 3))[::-1],
    }

    def neighbours(start, end, id, own):
        if start > end:
            parts = corners[start, end] if end else [(corner,) for corner in range(start + 1)]
            return [kinds[end].index(tuple(sorted(own[corner] for corner in part))) for part in parts]
        others = enumerate(kinds[end])
        if start < end:
            return [number for number, other in others if set(own) <= set(other)]
        if start == 0:
            return [number for number, _ in others if tuple(sorted((id, number))) in kinds[1]]
        return [number for number, other in others if number != id and len({*own} & {*other}) >= start]

    return {
        (start, end): [neighbours(start, end, id, own) for id, own in enumerate(kinds[start])]
        for start, end in itertools.product(range(top + 1), repeat=2)
    }


@st.composite
def meshes(draw):
    corners, vertex_count = draw(st.sampled_from([3, 4])), draw(st.integers(4, 12))
    rows = draw(st.lists(st.permutations(range(vertex_count)), max_size=12))
    return np.array(rows, int).reshape(-1, vertex_count)[:, :corners], vertex_count


@given(meshes())
def test_relations_on_the_host_match_brute_force(cpu, described):
    mesh = ti.Mesh(*described)
    for (start, end), expected in brute_force(*described).items():
        offsets, ids = getattr(mesh, KINDS[start]).relation(getattr(mesh, KINDS[end]))
        assert [ids[first:last].tolist() for first, last in itertools.pairwise(offsets)] == expected


@settings(max_examples=2)
@given(meshes())
@example((soup(3, 9, 14), 9))
@example((soup(4, 10, 16), 10))
def test_relations_in_kernels_match_brute_force(arch, described):
    mesh, expected = ti.Mesh(*described), brute_force(*described)
    rows = max(len(lists) for lists in expected.values())
    width = max((len(ids) for lists in expected.values() for ids in lists), default=0)
    wanted = np.full((4, 4, rows, 1 + width), -1, np.int32)
    found = wanted.copy()
    for pair, lists in expected.items():
        for id, ids in enumerate(lists):
            wanted[pair][id, : 1 + len(ids)] = [len(ids), *ids]

    @ti.kernel
    def list_neighbours(out: ti.types.ndarray()):
        for start, end in ti.static(expected):
            for element in getattr(mesh, KINDS[start]):
                neighbours = getattr(element, KINDS[end])
                out[start, end, element.id, 0] = neighbours.size
                column = 1
                for other in neighbours:
                    out[start, end, element.id, column] = other.id
                    column += 1

    list_neighbours(found)
    np.testing.assert_array_equal(found, wanted)


def test_ids_slots_and_patches_convert_to_each_other(arch):
    triangles = sheet(24)
    mesh = ti.Mesh(triangles)

    @ti.kernel
    def describe(elements: ti.template(), out: ti.types.ndarray(ti.math.ivec4)):
        for element in elements:
            same = elements[element.id] == element and elements.in_patch(element.patch, element.local) == element
            out[element.id] = [element.slot, ti.mesh_patch_idx(), element.local, same]

    patches = []
    for elements in mesh.verts, mesh.faces:
        describe(elements, out := np.zeros((len(elements), 4), np.int32))
        slot, patch, local, same = out.T
        assert same.all()
        np.testing.assert_array_equal(elements.ids[slot], np.arange(len(elements)))
        np.testing.assert_array_equal(slot, elements.slots)
        np.testing.assert_array_equal(slot, elements.patch_offsets[patch] + local)
        np.testing.assert_array_equal(np.bincount(patch), np.diff(elements.patch_offsets))
        patches.append(patch)
    np.testing.assert_array_equal(patches[1], patches[0][triangles].min(1))


def test_most_elements_of_a_shuffled_mesh_lie_within_one_patch(cpu):
    triangles = sheet(100)
    patches = ti.Mesh(triangles).verts.slots[triangles] // 256
    assert (np.ptp(patches, axis=1) == 0).mean() > 0.75


@pytest.mark.parametrize("options", [{}, {"reorder": False}, {"layout": ti.Layout.AOS}], ids=["soa", "plain", "aos"])
def test_attributes_are_in_the_users_numbering_and_have_gradients(arch, options):
    triangles = sheet(18)
    points = np.random.default_rng(2).random((18 * 18, 3), np.float32)
    mesh, loss = ti.Mesh(triangles, points), ti.field(float, (), needs_grad=True)
    mesh.verts.place({"x": vec3, "valence": int}, needs_grad=True, **options)
    mesh.faces.place({"centre": vec3}, **options)
    mesh.verts.x.from_numpy(mesh.get_position_as_numpy())
    mesh.verts.x[7][1] = points[7, 1] = 5

    @ti.func
    def length_squared(edge):
        a, b = edge.verts
        return (a.x - mesh.verts.x[b.id]).norm_sqr()

    @ti.kernel
    def energy():
        for v in mesh.verts:
            for e in v.edges:
                loss[None] += length_squared(e) / 4

    @ti.kernel
    def measure(valence: ti.template()):
        for f in mesh.faces:
            f.centre = sum([v.x for v in f.verts]) / f.verts.size
            for k in range(3):
                f.verts[k].valence += 1
        for i in valence:
            valence[i] += 100 * i

    with ti.ad.Tape(loss):
        energy()
    measure(mesh.verts.valence)
    np.testing.assert_allclose(mesh.faces.centre.to_numpy(), points[triangles].mean(1), rtol=1e-5)
    np.testing.assert_array_equal(mesh.verts.valence, np.bincount(triangles.ravel()) + 100 * np.arange(len(points)))
    a, b = mesh.edges.relation(mesh.verts)[1].reshape(-1, 2).T
    gradient = np.zeros_like(points)
    np.add.at(gradient, a, points[a] - points[b])
    np.add.at(gradient, b, points[b] - points[a])
    np.testing.assert_allclose(mesh.verts.x.grad.to_numpy(), gradient, atol=1e-4)


def test_attributes_may_have_duals(cpu):
    mesh = ti.Mesh([[2, 0, 1]])
    mesh.verts.place({"x": float, "count": int}, needs_dual=True)
    mesh.verts.x.dual.from_numpy(np.arange(3))
    assert mesh.verts.x.dual[2] == 2


def test_attributes_may_be_structs_and_are_copied_by_id(cpu):
    mesh, plain = ti.Mesh(sheet(5)), ti.field(int, 25)
    mesh.verts.place({"pair": ti.types.struct(a=int, b=int), "first": int, "second": int})
    plain.from_numpy(np.arange(25))
    mesh.verts.first.copy_from(plain)
    mesh.verts.second.copy_from(mesh.verts.first)
    mesh.verts.pair.from_numpy({"a": np.arange(25), "b": np.zeros(25)})

    @ti.kernel
    def add():
        for v in mesh.verts:
            v.pair.b = v.pair.a + v.second + v.id

    add()
    assert mesh.verts.pair.to_numpy()["b"].tolist() == list(range(0, 75, 3))
    assert mesh.verts.pair[4].b == mesh.verts.pair.b[4] == 12


def test_a_relation_may_be_first_used_in_a_recording(compiled_arch):
    mesh = ti.Mesh([[0, 1, 2], [2, 1, 3]])
    mesh.verts.place({"total": int})

    @ti.kernel
    def count():
        for v in mesh.verts:
            v.total += v.verts.size

    with ti.record() as recording:
        count()
    mesh.verts.total.fill(0)
    recording.replay()
    assert mesh.verts.total.to_numpy().tolist() == [2, 3, 3, 2]


def test_a_file_gives_its_tetrahedra_or_else_its_triangles(cpu, tmp_path):
    meshio = pytest.importorskip("meshio")
    points = np.random.default_rng(3).random((5, 3))
    meshio.write_points_cells(tmp_path / "solid.vtu", points, [("triangle", [[0, 1, 2]]), ("tetra", [[4, 1, 2, 3]])])
    solid = ti.Mesh.load(tmp_path / "solid.vtu")
    assert (len(solid.verts), solid.cells.relation(solid.verts)[1].tolist()) == (5, [4, 1, 2, 3])
    np.testing.assert_array_equal(solid.get_position_as_numpy(), points)

    path, vertices = tmp_path / "pièce.obj", b"v 0 0 0\r\nv 1 0 0\r\nv 1 1 0\r\nv 0 1 0\r\n"
    path.write_bytes(vertices + b"f 1 2 3\r\nf\t1 3 4\r\n")
    assert len(ti.Mesh.load(path).edges) == 5
    path.write_bytes(vertices + b"f 1 2 3\r\nf 1 2 3 4\r\n")
    with pytest.raises(ti.RaddleArgumentError, match="has quad, triangle"):
        ti.Mesh.load(path)
    (tmp_path / "broken.vtu").write_text("not a mesh")
    (tmp_path / "misspelt.obj").write_text("v 1 x 0")
    for name in "broken.vtu", "misspelt.obj", "absent.obj":
        with pytest.raises(ti.RaddleArgumentError, match=f"cannot read a mesh from .*{name}"):
            ti.Mesh.load(tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[0, 1, 2], [1, 2, 5]], 5), r"face 1 has the vertex 5, which is outside \[0, 5\)"),
        (([[0, 1, 2, -1]],), "cell 0 has the vertex -1"),
        (([[0, 1, 2**32 + 2]],), "face 0 has the vertex 4294967298"),
        (([[0, 1, 2, 3], [0, 1, 2, 1]],), "cell 1 has the vertex 1 twice"),
        (([[0, 1]],), "3 vertices, or each has 4"),
        (([[0, 1, 2], [0, 1, 2, 3]],), "3 vertices, or each has 4"),
        (([[0.0, 1, 2]],), "a row of integers"),
        (([[0, 1, 2]], -1), "from 0 to"),
    ],
)
def test_a_bad_mesh_is_refused(cpu, arguments, message):
    with pytest.raises(ti.RaddleError, match=message):
        ti.Mesh(*arguments)


def test_misuse_is_explained(cpu):
    mesh = ti.Mesh([[0, 1, 2]])
    mesh.verts.place({"x": float})

    @ti.kernel
    def each_face(action: ti.template()):
        for f in mesh.faces:
            action(f)

    @ti.kernel
    def stray():
        ti.mesh_patch_idx()

    fan = ti.Mesh([[0, k, k + 1] for k in range(1, 47_000)])
    for action, message in [
        (lambda: each_face(lambda f: f.verts[3]), "index 3 is out of range"),
        (lambda: each_face(lambda f: f.x), "faces have no attribute 'x'"),
        (lambda: each_face(lambda f: f.cells), "has no cells"),
        (lambda: each_face(lambda f: mesh.verts.x[f]), "expected one of this mesh's verts"),
        (lambda: each_face(lambda f: f == f.verts[0]), "its own mesh and kind"),
        (lambda: each_face(lambda f: list(f.faces)), "the number of these faces varies"),
        (stray, "must stand in a loop over a mesh"),
        (lambda: mesh.verts.x[3], "there is no vertex 3: the mesh has 3"),
        (lambda: mesh.verts.x.from_numpy(np.zeros(4)), "expected 3 rows"),
        (lambda: mesh.verts.place({"id": int}), "the name 'id' is taken"),
        (lambda: mesh.verts.place({"_kind": int}), "no leading underscore"),
        (lambda: mesh.verts.place(["y"]), "a dict of names and types"),
        (lambda: setattr(mesh.verts, "x", np.zeros(3)), "cannot assign to 'x'"),
        (lambda: mesh.verts[0], "only a kernel can hold an element"),
        (lambda: fan.edges.relation(fan.edges), "the limit is 2"),
        (lambda: (ti.reset(), mesh.verts), "discarded"),
    ]:
        with pytest.raises(ti.RaddleError, match=message):
            action()


def test_a_neighbour_past_the_last_is_caught_when_bounds_are_checked(arch):
    mesh = ti.Mesh([[0, 1, 2], [2, 1, 3]])

    @ti.kernel
    def third_neighbour(vertex: int) -> int:
        ti.set_bounds("checked")
        return mesh.verts[vertex].verts[2].id

    assert third_neighbour(1) == 3
    for vertex in 0, 4:
        with pytest.raises(ti.RaddleError, match=r"(?s)out of.*verts\[vertex\]"):
            third_neighbour(vertex)
