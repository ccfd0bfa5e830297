#include "deploy/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "runtime/bundle.h"

namespace raddle::deploy {
namespace {

using Kind = Image::Target::Kind;
using runtime::Address;
using runtime::address_of;
using runtime::host_pointer;

/// More than any machine can address, and little enough that sums of them do not overflow.
constexpr std::int64_t max_reach = std::int64_t{1} << 56;

/// In bytes, and 0 for an axis that is never stepped along. It saturates, for extents that no memory could hold.
std::int64_t stride_of(const Operand& operand, std::size_t axis) {
  if (operand.extents[axis] <= 1) return 0;
  if (!operand.byte_strides.empty()) return operand.byte_strides[axis];
  std::int64_t stride = byte_size(operand.scalar);
  for (const std::int64_t extent : std::span(operand.extents).subspan(axis + 1)) {
    if (__builtin_mul_overflow(stride, extent, &stride)) return max_reach;
  }
  return stride;
}

/// Calls `visit` with the address of each scalar, in row-major order.
template <class Visit>
void for_each_scalar(const Operand& operand, const Visit& visit, std::size_t axis = 0, std::int64_t offset = 0) {
  if (axis == operand.extents.size()) return visit(address_of(operand.data) + offset);
  const std::int64_t stride = stride_of(operand, axis);
  for (std::int64_t i = 0; i < operand.extents[axis]; ++i)
    for_each_scalar(operand, visit, axis + 1, offset + (i * stride));
}

bool has_shape(std::span<const std::int64_t> extents, int rank, const Shape& element) {
  return std::ssize(extents) == rank + element.rank && (element.rank < 1 || extents[rank] == element.rows) &&
         (element.rank < 2 || extents[rank + 1] == element.columns);
}

std::string describe_shape(int rank, const Shape& element) {
  std::vector<std::string> extents(rank, "any");
  if (element.rank > 0) extents.push_back(std::to_string(element.rows));
  if (element.rank > 1) extents.push_back(std::to_string(element.columns));
  return fmt::to_string(fmt::join(extents, ", "));
}

std::size_t words_of(const ValueType& type) {
  return runtime::round_up(static_cast<std::size_t>(type.shape.size()) * byte_size(type.scalar), sizeof(Bits)) /
         sizeof(Bits);
}

}  // namespace

Call::Call(const Image::Kernel& kernel, Kind kind, std::span<const Operand> operands, std::vector<Bits> initial_slots)
    : slots(std::move(initial_slots)), kernel_(kernel), kind_(kind), operands_(operands) {
  const std::size_t results = kernel.results ? kernel.results->types.size() : 0;
  if (operands.size() != kernel.parameters.size() + results) {
    throw Error(ErrorKind::argument, fmt::format("kernel '{}' has {} parameters and {} results, but got {} operands",
                                                 kernel.name, kernel.parameters.size(), results, operands.size()));
  }
  arrays_.reserve(operands.size());
  for (std::size_t position = 0; position < kernel.parameters.size(); ++position) {
    const Image::Parameter& parameter = kernel.parameters[position];
    if (parameter.is_array) {
      add_array(position, parameter);
      continue;
    }
    check(position, parameter);
    std::uint32_t slot = parameter.slot;
    for_each_scalar(operands[position],
                    [&](Address scalar) { slots[slot++] = read_bits(parameter.type.scalar, host_pointer(scalar)); });
  }
  if (kernel.results) add_results(*kernel.results);
}

void Call::reject(std::size_t position, std::string_view problem) const {
  const bool is_result = position >= kernel_.parameters.size();
  throw Error(ErrorKind::argument,
              fmt::format("{} {} of kernel '{}' {}", is_result ? "result" : "argument",
                          position + 1 - (is_result ? kernel_.parameters.size() : 0), kernel_.name, problem));
}

Call::Array Call::check(std::size_t position, const Image::Parameter& parameter) const {
  const Operand& operand = operands_[position];
  const auto fail = [&](std::string_view problem) { reject(position, problem); };
  const auto [scalar, element] = parameter.type;
  if (operand.scalar != scalar) fail(fmt::format("must hold {}, not {}", name(scalar), name(operand.scalar)));
  if (!has_shape(operand.extents, parameter.rank, element)) {
    fail(fmt::format("must have the shape ({}), not ({})", describe_shape(parameter.rank, element),
                     fmt::join(operand.extents, ", ")));
  }
  if (!operand.byte_strides.empty() && operand.byte_strides.size() != operand.extents.size()) {
    fail("needs a stride for each extent");
  }
  if (parameter.is_written && !operand.is_writable) fail("is read-only, but the kernel writes it");
  if (operand.is_on_gpu && !parameter.is_array) fail("must be in the host's memory");
  if (operand.is_on_gpu && kind_ != Kind::cuda) fail("is in CUDA's memory, but the module does not run there");
  for (const std::int64_t extent : operand.extents) {
    if (extent < 0) fail(fmt::format("cannot have an extent of {}", extent));
    if (extent > std::numeric_limits<std::int32_t>::max() && !parameter.has_wide_indices) {
      fail("is too long for the 32-bit indices that the kernel was saved with");
    }
  }

  const Address start = address_of(operand.data);
  Array array{&operand, parameter.slot, parameter.is_written, start, start, false};
  if (std::ranges::count(operand.extents, 0) > 0) return array;
  if (operand.data == nullptr) fail("has a null address");
  const int size = byte_size(scalar);
  bool is_aligned = start % size == 0;
  array.high += size;
  array.is_row_major = true;
  for (std::size_t axis = operand.extents.size(); axis-- > 0;) {
    const std::int64_t stride = stride_of(operand, axis);
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(operand.extents[axis] - 1, stride, &reach) || reach >= max_reach ||
        reach <= -max_reach) {
      fail("is larger than any memory");
    }
    is_aligned = is_aligned && stride % size == 0;
    if (operand.extents[axis] > 1 && std::cmp_not_equal(stride, array.high - array.low)) array.is_row_major = false;
    (reach < 0 ? array.low : array.high) += reach;
  }
  if (!is_aligned) fail(fmt::format("must be aligned to {} bytes", size));
  return array;
}

void Call::add_array(std::size_t position, const Image::Parameter& parameter) {
  const Array array = check(position, parameter);
  const Operand& operand = *array.operand;
  const int size = byte_size(operand.scalar);
  std::uint32_t slot = parameter.slot;
  slots[slot] = address_of(operand.data);
  for (std::size_t axis = 0; axis < operand.extents.size(); ++axis) {
    slots[++slot] = operand.extents[axis];
    slots[++slot] = stride_of(operand, axis) / size;
  }

  const auto conflicts = [&](const Array& other) {
    return (array.is_written || other.is_written) && array.low < other.high && other.low < array.high;
  };
  is_packed_ = is_packed_ && array.is_row_major && (array.high - array.low) / size < packed_limit &&
               (kind_ == Kind::cpu || array.low % packed_alignment == 0) && std::ranges::none_of(arrays_, conflicts);
  arrays_.push_back(array);
}

void Call::add_results(const Image::Results& results) {
  std::size_t words = 0;
  for (std::size_t position = kernel_.parameters.size(); const ValueType& type : results.types) {
    check(position++, {.type = type, .is_written = true});
    words += words_of(type);
  }
  result_words_.resize(words);
  result_memory_ = Operand::of(result_words_);
  const Address start = slots[results.slot] = address_of(result_words_.data());
  arrays_.push_back({&result_memory_, results.slot, true, start, start + (words * sizeof(Bits)), true});
}

void Call::give_results() const {
  if (!kernel_.results) return;
  const Bits* words = result_words_.data();
  for (std::size_t position = kernel_.parameters.size(); const ValueType& type : kernel_.results->types) {
    const int size = byte_size(type.scalar);
    Address next = address_of(words);
    for_each_scalar(operands_[position++], [&](Address scalar) {
      std::memcpy(host_pointer(scalar), host_pointer(next), size);
      next += size;
    });
    words += words_of(type);
  }
}

bool Call::suits(const Image::Variant& variant) const {
  if (!variant.needs_packed_arrays) return true;
  if (!is_packed_) return false;
  auto array = arrays_.begin();
  for (std::size_t position = 0; position < kernel_.parameters.size(); ++position) {
    if (!kernel_.parameters[position].is_array) continue;
    const std::int64_t most = variant.max_spans[position] * byte_size(array->operand->scalar);
    if (most > 0 && std::cmp_greater(array->high - array->low, most)) return false;
    ++array;
  }
  return true;
}

void Call::run(runtime::Backend& backend, const runtime::Executable& code, std::unique_ptr<runtime::Buffer>& scratch) {
  if (backend.shares_host_memory() || arrays_.empty()) return code.launch(slots);
  run_with_copies(backend, code, scratch);
  backend.synchronise();
}

void Call::run_with_copies(runtime::Backend& backend, const runtime::Executable& code,
                           std::unique_ptr<runtime::Buffer>& scratch) {
  static_assert(runtime::Bundle::kept_alignment % packed_alignment == 0);
  std::vector<Array> copied = arrays_;
  std::erase_if(copied, [](const Array& array) { return array.operand->is_on_gpu; });
  std::ranges::sort(copied, {}, &Array::low);
  runtime::Bundle bundle;
  for (const Array& array : copied) slots[array.slot] = bundle.add(slots[array.slot], array.low, array.high);

  if (!scratch || scratch->size() <= bundle.bytes) {
    scratch.reset();
    scratch = backend.allocate(runtime::round_up(bundle.bytes + 1, std::size_t{1} << 16), 0);
  }
  for (const Array& array : copied) slots[array.slot] += scratch->address();
  bundle.upload(backend, scratch->address());
  code.launch(slots);

  for (const Array& array : copied) {
    if (!array.is_written || array.low == array.high) continue;
    const Address copy = slots[array.slot] - (address_of(array.operand->data) - array.low);
    if (array.is_row_major) {
      backend.download(host_pointer(array.low), copy, array.high - array.low);
      continue;
    }
    // What lies between its scalars is not ours to write.
    std::vector<std::byte> image(array.high - array.low);
    backend.download(image.data(), copy, image.size());
    for_each_scalar(*array.operand, [&](Address scalar) {
      std::memcpy(host_pointer(scalar), &image[scalar - array.low], byte_size(array.operand->scalar));
    });
  }
}

}  // namespace raddle::deploy
