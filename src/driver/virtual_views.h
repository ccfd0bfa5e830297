// How the views of sparse and quantised fields, which have no memory of their own, relate to each other.
#pragma once

#include <memory>

#include "autodiff/stand_ins.h"
#include "driver/view_state.h"
#include "raddle/driver/derivatives.h"
#include "raddle/lang/control.h"

namespace raddle::driver {

struct SparseTree;

/// What autodiff must know of a virtual view.
autodiff::StandIn stand_in_of(const View& view);
/// Whether it is a virtual view that a kernel stores to only as a mark, which changes nothing.
bool is_inert(const View& view);
/// Whether it is a sparse view that speaks of activity, rather than of a field.
bool is_structure(const View::State& view);
bool share_tree(const View::State& a, const View::State& b);

/// The mark that empties a tree. It stands for all that is there.
View whole_tree(const std::shared_ptr<SparseTree>& tree);
/// The same part of another tree of that shape.
View in_tree(const View& view, const std::shared_ptr<SparseTree>& tree);
/// A new tree like the view's, for derivatives. Each keeps the other alive.
std::shared_ptr<SparseTree> add_shadow_tree(const View& view, Derivative kind);
/// Before a loop over a sparse field of derivatives: activates the cells that are active in the field itself.
void activate_like_original(const View& field, const lang::LoopConfig& config);

/// A view that does not keep its tree alive, for what that tree holds. It cannot be captured.
View::State unowned(View::State view);
/// The reverse; empty if the tree is gone. Any other view is given back as it is.
View owned(const View& view);

}  // namespace raddle::driver
