// Functions that are called rather than inlined, so that they can recurse.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "raddle/lang/place.h"

namespace raddle::lang {

using RoutineBody = std::function<std::vector<Expr>(std::span<const Expr> parameters)>;

/// Calls the routine that `identity` stands for, tracing `body` if this is the kernel's first call of it. The body
/// sees its parameters and the kernel's arrays, but no other value or variable of its caller. Calls that nest deeper
/// than the device allows give zeros, and its next synchronisation throws.
std::vector<Expr> call(const void* identity, std::span<const Expr> arguments, std::span<const ValueType> result_types,
                       const RoutineBody& body);

/// A front end passes references by copying them in and out. This throws unless no one could tell the difference.
void check_references(std::span<const Place> places);

}  // namespace raddle::lang
