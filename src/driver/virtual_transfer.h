// The host's access to sparse and quantised fields. It launches small kernels, so that each has one implementation.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "raddle/driver/program.h"

namespace raddle::driver::by_kernel {

// As the members of `View`.
void download(const View& field, void* host);
void upload(const View& field, const void* host);
void fill(const View& field, const void* cell);
void read(const View& field, std::span<const std::int64_t> subscript, void* cell);
void write(const View& field, std::span<const std::int64_t> subscript, const void* cell);
/// One of them, at least, is virtual.
void assign(const View& to, const View& from);

Program trace_helper(const Device& device, const std::string& name, const std::function<void(Trace&)>& body);
/// An i32 parameter for each index.
std::vector<lang::Expr> index_parameters(Trace& trace, std::size_t count);
std::vector<Argument> index_arguments(std::span<const std::int64_t> indices);
/// Adds one for each of the packed components.
void add_arguments(std::vector<Argument>& arguments, const ValueType& type, const void* cell);

}  // namespace raddle::driver::by_kernel
