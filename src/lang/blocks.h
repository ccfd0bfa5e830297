// What library routines need of a block of threads, beyond `raddle/lang/simt.h`.
#pragma once

#include <functional>
#include <string_view>

#include "raddle/lang/simt.h"

namespace raddle::lang {

/// A flat shared array that every routine with this purpose, element and size takes turns with. Each must end its turn
/// with a barrier.
ArrayRef shared_scratch(std::string_view purpose, const ValueType& element, std::int64_t size);

/// A block barrier that only some threads need reach.
void partial_barrier();
/// Whether every thread of a full block is sure to come here.
bool is_converged();

/// It is an error if the code shows that only some threads of the block or subgroup come here, or that they name
/// different cells of the array.
void expect_together(Scope scope, const ArrayRef& array, std::span<const Expr> indices);
void expect_together(Scope scope);

/// The stores of what `copy` loads may be put off until a `wait_for_copies`.
void copy_in_background(const std::function<void()>& copy);
void emit_commit_copies();
void emit_wait_for_copies(int groups_left);

}  // namespace raddle::lang
