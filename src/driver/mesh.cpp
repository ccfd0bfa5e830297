// A mesh's tables on the device. To a kernel they are ordinary arrays of integers.
#include "raddle/driver/mesh.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "driver/block_locals.h"
#include "driver/device_state.h"
#include "driver/mesh_patches.h"
#include "driver/transfer.h"
#include "raddle/driver/program.h"
#include "runtime/waiting.h"

namespace raddle {

struct MeshState {
  /// A relation by slots. One with a fixed count has a vector for each element, and no offsets.
  struct Neighbours {
    View offsets;
    View items;
  };
  struct Kind {
    std::optional<PatchOrder> order;
    View ids;
    View slots;
    View patch_offsets;
    std::array<Neighbours, MeshTopology::kinds> neighbours;
  };

  MeshState(Device device, MeshTopology topology) : device(std::move(device)), topology(std::move(topology)) {}

  const PatchOrder& order(int kind) {
    const std::scoped_lock lock(mutex);
    std::optional<PatchOrder>& known = kinds[kind].order;
    if (known) return *known;
    return known.emplace(kind == 0 ? order_vertices(topology)
                                   : order_after(order(0), topology.relation(kind, 0), device.state().is_gpu()));
  }

  /// A block of threads takes a patch, so fewer patches would leave much of a GPU idle.
  bool fills_a_gpu() { return order(0).patch_offsets.size() > 256; }

  [[nodiscard]] View upload(std::span<const int> numbers, Shape shape = {}) const {
    const std::array<std::int64_t, 1> extents{std::ssize(numbers) / shape.size()};
    View table = View::allocate(device, {Scalar::i32, shape}, extents);
    // A table is a constant, so its filling is no business of a tape or a recording that happens to be open.
    driver::upload(table.state(), numbers.data());
    return table;
  }

  /// A table in the kernel being traced.
  lang::ArrayRef capture(View& table, std::span<const int> contents) {
    const std::scoped_lock lock(mutex);
    if (!table) table = upload(contents);
    return Trace::current().capture(table);
  }

  lang::Expr look_up(View& table, std::span<const int> contents, const lang::Expr& index) {
    return capture(table, contents).at({&index, 1}).load();
  }

  passes::Patches patches(int kind) {
    const std::vector<int>& offsets = order(kind).patch_offsets;
    passes::Patches all{capture(kinds[kind].patch_offsets, offsets).memory(), std::ssize(offsets) - 1, 1};
    for (std::int64_t patch = 0; patch < all.count; ++patch) {
      all.longest = std::max<std::int64_t>(all.longest, offsets[patch + 1] - offsets[patch]);
    }
    return all;
  }

  const Neighbours& neighbours(int from, int to) {
    const std::scoped_lock lock(mutex);
    Neighbours& known = kinds[from].neighbours[to];
    if (known.items) return known;
    const Relation& by_id = topology.relation(from, to);
    const std::vector<int>& slots = order(to).slots;
    Relation by_slot;
    for (const int id : order(from).ids) {
      for (const int neighbour : by_id[id]) by_slot.items.push_back(slots[neighbour]);
      by_slot.offsets.push_back(static_cast<int>(by_slot.items.size()));
    }
    known = from > to ? Neighbours{{}, upload(by_slot.items, Shape::vector(MeshTopology::part_count(from, to)))}
                      : Neighbours{upload(by_slot.offsets), upload(by_slot.items)};
    return known;
  }

  Device device;
  /// Guards the building of what follows. Once built, nothing changes or moves.
  runtime::RecursiveMutex mutex;
  MeshTopology topology;
  std::array<Kind, MeshTopology::kinds> kinds;
};

namespace {

int dimension(ElementKind kind) { return static_cast<int>(kind); }

lang::Expr number(int value) { return lang::integer(Scalar::i32, value); }

lang::Place cell_of(const View& table, const lang::Expr& index) {
  return Trace::current().capture(table).at({&index, 1});
}

template <std::size_t count>
std::vector<std::int64_t> flattened(std::span<const std::array<int, count>> elements) {
  std::vector<std::int64_t> corners;
  corners.reserve(elements.size() * count);
  for (const std::array<int, count>& element : elements) {
    for (const int vertex : element) corners.push_back(vertex);
  }
  return corners;
}

}  // namespace

Mesh::Mesh(const Device& device, std::span<const std::int64_t> corners, int corners_each,
           std::optional<std::int64_t> vertex_count)
    : state_(std::make_shared<MeshState>(device, MeshTopology(corners, corners_each, vertex_count))) {}

Mesh::Mesh(const Device& device, std::span<const std::array<int, 3>> triangles,
           std::optional<std::int64_t> vertex_count)
    : Mesh(device, flattened(triangles), 3, vertex_count) {}

Mesh::Mesh(const Device& device, std::span<const std::array<int, 4>> tetrahedra,
           std::optional<std::int64_t> vertex_count)
    : Mesh(device, flattened(tetrahedra), 4, vertex_count) {}

Elements::Elements(std::shared_ptr<MeshState> mesh, ElementKind kind) : mesh_(std::move(mesh)), kind_(kind) {
  if (dimension(kind) > mesh_->topology.dimension()) {
    lang::fail(ErrorKind::argument, "a mesh of triangles has no cells; its triangles are its faces");
  }
}

const Device& Elements::device() const { return mesh_->device; }

Elements Elements::sibling(ElementKind kind) const { return {mesh_, kind}; }

int Elements::size() const {
  const std::scoped_lock lock(mesh_->mutex);
  return mesh_->topology.count(dimension(kind_));
}

const Relation& Elements::relation(ElementKind to) const {
  const std::scoped_lock lock(mesh_->mutex);
  return mesh_->topology.relation(dimension(kind_), dimension(sibling(to).kind_));
}

std::optional<int> Elements::fixed_count(ElementKind to) const {
  if (sibling(to).kind_ >= kind_) return std::nullopt;
  return MeshTopology::part_count(dimension(kind_), dimension(to));
}

std::span<const int> Elements::ids() const { return mesh_->order(dimension(kind_)).ids; }

std::span<const int> Elements::slots() const { return mesh_->order(dimension(kind_)).slots; }

std::span<const int> Elements::patch_offsets() const { return mesh_->order(dimension(kind_)).patch_offsets; }

int Elements::slot_of(std::int64_t id) const {
  if (id < 0 || id >= size()) {
    lang::fail(ErrorKind::index,
               fmt::format("there is no {} {}: the mesh has {}", MeshTopology::name(dimension(kind_)), id, size()));
  }
  return slots()[id];
}

lang::Expr Elements::id_of(const lang::Expr& slot) const {
  return mesh_->look_up(mesh_->kinds[dimension(kind_)].ids, ids(), slot);
}

lang::Expr Elements::slot_of(const lang::Expr& id) const {
  return mesh_->look_up(mesh_->kinds[dimension(kind_)].slots, slots(), id);
}

lang::Expr Elements::patch_offset(const lang::Expr& patch) const {
  return mesh_->look_up(mesh_->kinds[dimension(kind_)].patch_offsets, patch_offsets(), patch);
}

lang::Expr Elements::patch_of(const lang::Expr& slot) const {
  const lang::Expr earliest_vertex =
      kind_ == ElementKind::vertex
          ? slot
          : lang::reduce(Opcode::min, cell_of(mesh_->neighbours(dimension(kind_), 0).items, slot).load());
  return lang::apply(Opcode::div, {earliest_vertex, number(vertices_in_patch)});
}

lang::Expr Elements::neighbour_count(const lang::Expr& slot, ElementKind to) const {
  if (const std::optional<int> count = fixed_count(to)) return number(*count);
  const View& offsets = mesh_->neighbours(dimension(kind_), dimension(to)).offsets;
  const lang::Expr end = cell_of(offsets, lang::apply(Opcode::add, {slot, number(1)})).load();
  return lang::apply(Opcode::sub, {end, cell_of(offsets, slot).load()});
}

lang::Expr Elements::neighbour(const lang::Expr& slot, ElementKind to, const lang::Expr& number) const {
  const bool is_fixed = fixed_count(to).has_value();
  const auto& [offsets, items] = mesh_->neighbours(dimension(kind_), dimension(to));
  driver::BlockLocals* locals = driver::BlockLocals::current();
  if (locals != nullptr && is_fixed && to == ElementKind::vertex && mesh_->fills_a_gpu()) {
    locals->hints().vertex_tables.emplace(Trace::current().capture(items).memory().index, mesh_->patches(0));
  }
  if (is_fixed) return cell_of(items, slot).element({&number, 1}).load();
  const lang::Expr start = cell_of(offsets, slot).load();
  return Trace::current().capture(items).slice(start, neighbour_count(slot, to)).at({&number, 1}).load();
}

void Elements::stage(const lang::ArrayRef& by_slot) const {
  driver::BlockLocals* locals = driver::BlockLocals::current();
  if (locals != nullptr) locals->hints().arrays[by_slot.memory().index] = mesh_->patches(dimension(kind_));
}

void Elements::note_loop() const {
  driver::BlockLocals* locals = driver::BlockLocals::current();
  const lang::Context& trace = lang::Context::current();
  if (locals == nullptr || trace.frames.back().kind != lang::Frame::Kind::parallel) return;
  if (!locals->hints().arrays.empty() || mesh_->fills_a_gpu())
    locals->hints().patches = mesh_->patches(dimension(kind_));
}

}  // namespace raddle
