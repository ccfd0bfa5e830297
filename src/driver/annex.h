// What the views of one buffer share, besides their cells.
//
// A buffer's derivatives lie in a shadow of it, each at the same offset as its cell. So any slice or component of a
// field finds its own, and views that overlap have derivatives that overlap in the same way. A sparse tree's lie
// in another tree of the same shape, whose cells are active or not on their own. A quantised field's lie in a plain
// one.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "driver/view_state.h"
#include "raddle/driver/derivatives.h"

namespace raddle::driver {

struct SparseTree;

struct Annex {
  struct Shadow {
    View whole;                   ///< If it is a tree, this does not own it.
    runtime::Address offset = 0;  ///< From a cell to its derivative; it may wrap.
    /// The views that have asked for it. Like those in `names`, they hold no annex.
    std::vector<View::State> users;
  };

  /// The buffer's, if it is Raddle's own.
  std::optional<std::int64_t> margin;
  bool holds_gradients = false;
  std::array<Shadow, 2> shadows;  ///< By `Derivative`.
  std::vector<std::pair<View::State, std::string>> names;

  /// The sparse tree whose views share it, and the one whose derivatives that holds.
  std::weak_ptr<SparseTree> tree;
  std::weak_ptr<SparseTree> original;

  /// Each member of the words of a quantised field has an annex of its own.
  struct Packed {
    View::State words;
    int member = 0;
    std::shared_ptr<Annex> annex;
  };
  std::vector<Packed> packed;
};

inline bool is_gradient(const View& view) { return view.state().annex && view.state().annex->holds_gradients; }
/// Whether another library may write it unseen.
inline bool is_foreign(const View& view) { return !view.state().annex || !view.state().annex->margin; }

bool has_derivative(const View& view, Derivative kind);
/// Such as "the field 'mass'", or else "an array".
std::string describe(const View& view);
void zero(const View& view);

}  // namespace raddle::driver
