#pragma once

#include <span>
#include <string>
#include <vector>

#include "raddle/core/external.h"
#include "raddle/lang/expr.h"

namespace raddle::lang {

/// Vectors and matrices pass as their components. A u64 stands for a pointer wherever the code takes or gives one.
std::vector<Expr> call_external(const External& code, std::span<const Expr> arguments,
                                std::span<const ValueType> result_types);

/// The bytes of a file of LLVM IR or bitcode, for `External::source`.
std::string read_module(const std::string& path);

}  // namespace raddle::lang
