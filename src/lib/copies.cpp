#include "raddle/lib/copies.h"

#include <fmt/core.h>

#include "lang/blocks.h"
#include "lang/known.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "raddle/lib/collectives.h"

namespace raddle::lib {
namespace {

using namespace lang;
using namespace lang::notation;

constexpr int widest_access_bytes = 16;
constexpr int longest_vector = 16;
constexpr int longest_unrolled = 16;

std::vector<Place> run_of(const ArrayRef& array, std::span<const Expr> subscript, int length) {
  std::vector<Expr> indices;
  for (const Expr& index : subscript) {
    for (int k = 0; k < index.shape().size(); ++k) indices.push_back(component(index, k));
  }
  std::vector<Place> cells{array.at(indices)};
  while (std::ssize(cells) < length) {
    indices.back() = indices.back() + int32(1);  // A narrow index would wrap.
    cells.push_back(array.at(indices));
  }
  return cells;
}

void check_vector_access(const ArrayRef& array, int length) {
  if (array.element_type().shape.rank > 0 || array.rank() == 0) {
    fail(ErrorKind::type, "a vector is loaded from, or stored to, an array of scalars with at least one axis");
  }
  if (length < 1 || length > longest_vector) {
    fail(ErrorKind::argument, fmt::format("a vector access has from 1 to {} cells, not {}", longest_vector, length));
  }
}

/// The copy is cut into chunks of up to 16 bytes along the last axis, which neighbouring threads take in turn.
class Copy {
 public:
  Copy(const ArrayRef& to, const ArrayRef& from, bool is_async) : to_(to), from_(from), is_async_(is_async) {
    if (to.rank() != from.rank() || to.element_type().shape != from.element_type().shape) {
      fail(ErrorKind::type, fmt::format("cannot copy an array of rank {} of {} to one of rank {} of {}", from.rank(),
                                        to_string(from.element_type()), to.rank(), to_string(to.element_type())));
    }
    for (int axis = 0; axis < to.rank(); ++axis) extents_.push_back(min(to.extent(axis), from.extent(axis)));
    if (const std::optional<std::int64_t> row = extents_.empty() ? std::nullopt : known(extents_.back())) {
      const int bytes = to.element_type().shape.size() * byte_size(to.element_type().scalar);
      while (*row % (2L * chunk_) == 0 && 2 * chunk_ * bytes <= widest_access_bytes) chunk_ *= 2;
      extents_.back() = extents_.back() / chunk_;
    }
  }

  void expect_in_all(Scope scope) const {
    for (const ArrayRef* array : {&to_, &from_}) {
      std::vector<Expr> origins(array->rank());
      for (int axis = 0; axis < array->rank(); ++axis) origins[axis] = array->origin(axis);
      expect_together(scope, *array, origins);
    }
  }

  void share(const Expr& ours, const Expr& copiers) const {
    Expr count = int32(1);
    for (const Expr& extent : extents_) count = count * extent;
    const std::optional<std::int64_t> chunks = known(count);
    const std::optional<std::int64_t> threads = known(copiers);
    if (!chunks || !threads) {
      return repeat((count - ours + copiers - 1) / copiers, [&](const Expr& turn) { move(ours, turn * copiers); });
    }
    unroll(*chunks / *threads, longest_unrolled, [&](const Expr& turn) { move(ours, turn * copiers); });
    const std::int64_t left = *chunks % *threads;
    if (left > 0) when(ours < left, [&] { move(ours, int32(*chunks - left)); });
  }

 private:
  /// The chunk numbered `ours + skipped`.
  void move(Expr ours, Expr skipped) const {
    std::vector<Expr> targets(extents_.size());
    std::vector<Expr> sources(extents_.size());
    for (int axis = to_.rank() - 1; axis >= 0; --axis) {
      // Whole rows are kept apart from the thread's own number, so that turns differ by a constant displacement.
      const Expr& extent = extents_[axis];
      if (axis == 0 || known(skipped % extent) != 0) ours = ours + std::exchange(skipped, int32(0));
      const Expr position = (axis > 0 ? ours % extent : ours) * (axis == to_.rank() - 1 ? chunk_ : 1);
      targets[axis] = to_.origin(axis) + position;
      sources[axis] = from_.origin(axis) + position;
      ours = ours / extent;
      skipped = skipped / extent;
    }
    const auto transfer = [&] {
      std::vector<Expr> values;
      for (const Place& cell : run_of(from_, sources, chunk_)) values.push_back(cell.load());
      for (auto value = values.begin(); const Place& cell : run_of(to_, targets, chunk_)) cell.store(*value++);
    };
    is_async_ ? copy_in_background(transfer) : transfer();
  }

  const ArrayRef& to_;
  const ArrayRef& from_;
  bool is_async_;
  std::vector<Expr> extents_;  ///< In chunks.
  int chunk_ = 1;
};

void run(const Copy& copy, Copiers copiers) {
  if (copiers == Copiers::thread) return copy.share(int32(0), int32(1));
  copy.expect_in_all(copiers == Copiers::block ? Scope::block : Scope::subgroup);
  if (copiers == Copiers::block) return copy.share(thread_index(), live_threads());
  const Group subgroup = Group::subgroup();
  const bool is_full = known(live_threads() % subgroup.size()) == 0;
  const Expr present = min(live_threads() - (subgroup.index() * subgroup.size()), subgroup.size());
  copy.share(subgroup.lane(), is_full ? int32(subgroup.size()) : present);
}

}  // namespace

Expr load_vector(const ArrayRef& array, std::span<const Expr> subscript, int length) {
  check_vector_access(array, length);
  std::vector<Expr> components;
  for (const Place& cell : run_of(array, subscript, length)) components.push_back(cell.load());
  return compose(Shape::vector(length), components);
}

void store_vector(const ArrayRef& array, std::span<const Expr> subscript, const Expr& vector) {
  if (vector.shape().rank != 1)
    fail(ErrorKind::type, fmt::format("expected a vector, not {}", to_string(vector.type())));
  check_vector_access(array, vector.shape().size());
  for (int k = 0; const Place& cell : run_of(array, subscript, vector.shape().size()))
    cell.store(component(vector, k++));
}

void copy(const ArrayRef& to, const ArrayRef& from, Copiers copiers) { run({to, from, false}, copiers); }
void copy_async(const ArrayRef& to, const ArrayRef& from, Copiers copiers) { run({to, from, true}, copiers); }
void commit_copies() { emit_commit_copies(); }

void wait_for_copies(int groups_left) {
  if (groups_left < 0) fail(ErrorKind::argument, fmt::format("cannot leave {} groups of copies", groups_left));
  emit_wait_for_copies(groups_left);
}

}  // namespace raddle::lib
