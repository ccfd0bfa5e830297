// The memory of a sparse tree, and the views that stand for its fields and levels.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "driver/sparse_layout.h"
#include "driver/view_state.h"
#include "passes/lower_sparse.h"
#include "raddle/driver/program.h"
#include "runtime/fork.h"

namespace raddle::driver {

struct SparseTree : SparseLayout {
  SparseTree(SparseLayout layout, Device device) : SparseLayout(std::move(layout)), device(std::move(device)) {}

  /// What the host launches for one purpose. `body` traces it the first time.
  Program program(const std::string& name, const passes::SparseMeaning& subject,
                  const std::function<void(Trace&)>& body);

  const Device device;
  std::vector<TreeNode> nodes;
  std::vector<View> arrays;
  std::shared_ptr<Annex> annex;                      ///< That of all its views.
  std::vector<std::unique_ptr<SparseTree>> shadows;  ///< Trees like it, for its derivatives.

 private:
  struct Helper {
    std::string name;
    passes::SparseMeaning subject;
    Program program;
  };

  runtime::LongMutex mutex_;
  std::vector<Helper> helpers_;
};

struct SparsePart {
  std::shared_ptr<SparseTree> tree;
  passes::SparseMeaning meaning;
};

/// A view for each sparse member, by its number among the nodes.
std::map<int, View> allocate_sparse(const Device& device, const std::vector<TreeNode>& nodes);

/// With the shape of the plan's level `shaped_like`. Any `origins` are for its axes.
View sparse_view(SparsePart part, const ValueType& element, int shaped_like,
                 std::span<const std::int64_t> origins = {});
View sparse_component(const View& field, int number);
/// Throws unless they all belong to one tree.
View join_sparse(std::span<const View> components, const Shape& shape);

/// The sparse views that a trace has captured.
class SparseCaptures {
 public:
  using Views = std::vector<std::pair<View, lang::ArrayRef>>;

  explicit SparseCaptures(Views views = {}) : views_(std::move(views)) {}

  [[nodiscard]] const Views& views() const { return views_; }
  lang::ArrayRef add(const View& view, lang::Context& context);
  /// Replaces the traced kernel with one that uses the trees' own arrays, and calls `capture` on each of those.
  /// The context can build no more. Returns the place of its first use of a tree, if it has one.
  std::optional<ir::LocationId> lower(lang::Context& context,
                                      const std::function<void(const View&, const lang::ArrayRef&)>& capture) const;

 private:
  Views views_;
};

}  // namespace raddle::driver
