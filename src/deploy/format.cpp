#include "deploy/format.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "runtime/vulkan/arguments.h"

namespace raddle::deploy {
namespace {

using runtime::Formula;
using runtime::Log;

// Saved code has these built in.
static_assert(Log::printed == 0 && Log::failed == 1 && Log::failure == 2 && Log::prints == 1024 &&
              Log::size == 1 << 23);
static_assert(offsetof(runtime::cpu::Worker, claim) == 0 && offsetof(runtime::cpu::Worker, index) == 8);
static_assert(sizeof(runtime::vulkan::Grid) == 8 && offsetof(runtime::vulkan::Grid, block_count) == 4);
static_assert(runtime::vulkan::LoopProbe::constant_id == 0 && offsetof(runtime::vulkan::LoopProbe, was_cut_short) == 4);
static_assert(runtime::LaunchShape::max_grid_threads == 1 << 29 && Formula::max_steps >= 64);

// A file gives a position in one of these tables, so that the enumerations themselves are free to change.
constexpr std::array error_kinds{ErrorKind::assertion, ErrorKind::index,  ErrorKind::argument, ErrorKind::type,
                                 ErrorKind::syntax,    ErrorKind::device, ErrorKind::internal};
constexpr std::array target_kinds{Image::Target::Kind::cpu, Image::Target::Kind::cuda, Image::Target::Kind::vulkan};
constexpr std::array step_codes{Formula::Code::constant, Formula::Code::slot_i32, Formula::Code::slot_i64,
                                Formula::Code::add,      Formula::Code::sub,      Formula::Code::mul,
                                Formula::Code::min,      Formula::Code::max,      Formula::Code::shr};
constexpr std::array features{Feature::int8,
                              Feature::int16,
                              Feature::float16,
                              Feature::float64,
                              Feature::fused_multiply_add,
                              Feature::subnormals,
                              Feature::subnormals64,
                              Feature::special_floats,
                              Feature::storage8,
                              Feature::storage16,
                              Feature::masked_loads,
                              Feature::shared_aliasing,
                              Feature::int64_atomics,
                              Feature::float32_atomic_add,
                              Feature::float64_atomic_add,
                              Feature::unbounded_loops,
                              Feature::subgroup_barriers};

constexpr std::string_view magic = "\x89RADDLE\n";
constexpr std::size_t header_bytes = 32;
constexpr std::int64_t max_bytes = std::int64_t{1} << 46;
constexpr std::int64_t max_int = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t max_slots = 1 << 20;
constexpr int max_rank = 64;

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorKind::argument, message); }

std::int64_t checksum(std::string_view bytes) {
  return static_cast<std::int64_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

class Writer {
 public:
  static void require(bool holds, std::string_view what) {
    if (!holds) refuse(fmt::format("a module cannot hold this: {} is out of range", what));
  }
  void word(std::int64_t value) {
    for (int shift = 0; shift < 64; shift += 8) bytes.push_back(static_cast<char>(value >> shift));
  }
  template <class Integer>
  void number(Integer value, std::int64_t low, std::int64_t high, std::string_view what) {
    const auto wide = static_cast<std::int64_t>(value);
    require(wide >= low && wide <= high, what);
    word(wide);
  }
  template <class Choice, std::size_t count>
  void choice(Choice value, const std::array<Choice, count>& table, std::string_view what) {
    number(std::ranges::find(table, value) - table.begin(), 0, count - 1, what);
  }
  void text(const std::string& value) {
    word(std::ssize(value));
    bytes += value;
  }
  template <class Item, class Visit>
  void list(const std::vector<Item>& items, const Visit& visit) {
    word(std::ssize(items));
    std::ranges::for_each(items, visit);
  }
  template <class Item, class Visit>
  void maybe(const std::optional<Item>& item, const Visit& visit) {
    word(item ? 1 : 0);
    if (item) visit(*item);
  }

  std::string bytes;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest(bytes) {}

  static void require(bool holds, std::string_view what) {
    if (!holds) refuse(fmt::format("the module is malformed: {} is out of range", what));
  }
  std::int64_t word() {
    std::uint64_t value = 0;
    for (int shift = 0; const char byte : take(sizeof value)) {
      value |= std::uint64_t{static_cast<std::uint8_t>(byte)} << shift;
      shift += 8;
    }
    return static_cast<std::int64_t>(value);
  }
  template <class Integer>
  void number(Integer& value, std::int64_t low, std::int64_t high, std::string_view what) {
    const std::int64_t wide = word();
    require(wide >= low && wide <= high, what);
    value = static_cast<Integer>(wide);
  }
  template <class Choice, std::size_t count>
  void choice(Choice& value, const std::array<Choice, count>& table, std::string_view what) {
    std::size_t position = 0;
    number(position, 0, count - 1, what);
    value = table[position];
  }
  void text(std::string& value) { value = take(word()); }
  /// Reserves nothing: each item takes bytes, so a false count runs out of those first.
  template <class Item, class Visit>
  void list(std::vector<Item>& items, const Visit& visit) {
    std::int64_t count = 0;
    for (number(count, 0, max_int, "a list's length"); count > 0; --count) visit(items.emplace_back());
  }
  template <class Item, class Visit>
  void maybe(std::optional<Item>& item, const Visit& visit) {
    bool is_there = false;
    number(is_there, 0, 1, "a flag");
    if (is_there) visit(item.emplace());
  }

  std::string_view rest;

 private:
  std::string_view take(std::size_t count) {
    require(count <= rest.size(), "a length");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
};

/// The layout of the body, stated once for both directions. So nothing is written that would not be read.
template <class Stream>
class Body {
 public:
  explicit Body(Stream& stream) : io_(stream) {}

  void image(auto& image) {
    io_.list(image.memories, [&](auto& each) { memory(each); });
    io_.list(image.kernels, [&](auto& each) { kernel(each, image.memories); });
    io_.list(image.targets, [&](auto& each) { target(each, image.kernels); });
    Stream::require(!image.targets.empty(), "the number of targets");
  }

 private:
  void flag(auto& value) { io_.number(value, 0, 1, "a flag"); }
  /// The first of `count` slots.
  void slot(auto& first, std::int64_t count = 1) { io_.number(first, 0, slot_count_ - count, "a slot"); }
  void slots(auto& list) {
    io_.list(list, [&](auto& each) { slot(each); });
  }

  void memory(auto& memory) {
    io_.number(memory.size, 0, max_bytes, "a memory's size");
    io_.number(memory.margin, 0, max_bytes, "a memory's margin");
    io_.text(memory.contents);
    Stream::require(std::ssize(memory.contents) <= memory.size, "the length of a memory's contents");
  }

  void type(auto& type) {
    auto& shape = type.shape;
    io_.choice(type.scalar, numbered_scalars, "a scalar type");
    io_.number(shape.rank, 0, 2, "an element's rank");
    io_.number(shape.rows, 1, shape.rank > 0 ? max_slots : 1, "an element's length");
    io_.number(shape.columns, 1, shape.rank > 1 ? max_slots / shape.rows : 1, "an element's width");
    io_.number(shape.is_complex, 0, shape.rank == 1 && shape.rows == 2 ? 1 : 0, "a flag");
  }

  void kernel(auto& kernel, const std::vector<Image::Memory>& memories) {
    io_.text(kernel.name);
    io_.number(kernel.slot_count, 0, max_slots, "the number of a kernel's slots");
    slot_count_ = kernel.slot_count;
    io_.list(kernel.parameters, [&](auto& each) { parameter(each); });
    io_.list(kernel.captures, [&](auto& capture) {
      slot(capture.slot);
      io_.number(capture.memory, 0, std::ssize(memories) - 1, "the number of a memory");
      io_.number(capture.offset, 0, memories[capture.memory].size, "a field's offset");
    });
    io_.maybe(kernel.results, [&](auto& results) {
      slot(results.slot);
      io_.list(results.types, [&](auto& each) { type(each); });
    });
    io_.maybe(kernel.random_slot, [&](auto& each) { slot(each); });
    io_.maybe(kernel.reports, [&](auto& reports) {
      slot(reports.log_slot);
      slot(reports.first_message_slot);
      io_.list(reports.messages, [&](auto& each) { message(each); });
    });
  }

  void parameter(auto& parameter) {
    type(parameter.type);
    flag(parameter.is_array);
    io_.number(parameter.rank, 0, parameter.is_array ? max_rank : 0, "an array's rank");
    flag(parameter.is_written);
    flag(parameter.has_wide_indices);
    const Shape& shape = parameter.type.shape;
    slot(parameter.slot, parameter.is_array ? 1 + (2 * (parameter.rank + shape.rank)) : shape.size());
  }

  void message(auto& message) {
    io_.choice(message.kind, error_kinds, "a kind of error");
    io_.list(message.parts, [&](auto& part) {
      io_.text(part.text);
      io_.maybe(part.type, [&](auto& each) { type(each); });
      io_.text(part.format);
    });
    io_.list(message.locations, [&](auto& location) {
      io_.text(location.file);
      io_.number(location.line, 0, max_int, "a line");
      io_.number(location.column, 0, max_int, "a column");
    });
  }

  void target(auto& target, const std::vector<Image::Kernel>& kernels) {
    io_.text(target.name);
    io_.choice(target.kind, target_kinds, "a kind of target");
    io_.number(target.level, 1, max_int, "a target's level");
    io_.number(target.threads, target.kind == Image::Target::Kind::cuda ? 0 : 1, 1024, "the number of threads");
    io_.number(target.shared_bytes, 0, max_int, "the size of shared memory");
    io_.list(target.features, [&](auto& each) { io_.choice(each, features, "a feature"); });
    std::size_t number = 0;
    io_.list(target.variants, [&](auto& variants) {
      Stream::require(number < kernels.size(), "the number of a target's kernels");
      const Image::Kernel& kernel = kernels[number++];
      slot_count_ = kernel.slot_count + 1;
      io_.list(variants, [&](auto& each) { variant(each, kernel); });
      Stream::require(!variants.empty() && !variants.back().needs_packed_arrays, "a kernel's last variant");
    });
    Stream::require(number == kernels.size(), "the number of a target's kernels");
  }

  void variant(auto& variant, const Image::Kernel& kernel) {
    flag(variant.needs_packed_arrays);
    const std::int64_t most = variant.needs_packed_arrays ? packed_limit : 0;
    io_.list(variant.max_spans, [&](auto& each) { io_.number(each, 0, most, "a span"); });
    Stream::require(variant.max_spans.size() == kernel.parameters.size(), "the number of spans");
    auto& code = variant.code;
    io_.number(code.frame_slot, kernel.slot_count, kernel.slot_count, "the frame's slot");
    io_.number(code.frame_bytes, 0, max_bytes, "the size of a frame");
    io_.number(code.stack_bytes, 0, max_bytes, "the size of a stack");
    io_.number(code.local_bytes, 0, max_bytes, "the size of local arrays");
    io_.list(code.tasks, [&](auto& each) { task(each); });
  }

  void task(auto& task) {
    auto& shape = task.shape;
    flag(shape.parallel);
    flag(shape.concurrent);
    io_.number(shape.max_threads, 0, max_int, "the number of threads");
    io_.number(shape.block_size, 1, 1024, "the size of a block");
    formula(shape.iterations);
    io_.number(shape.iterations_per_thread, 1, max_int, "the iterations of a thread");
    flag(shape.resident);
    slots(task.parameter_slots);
    slots(task.read_slots);
    slots(task.written_slots);
    io_.number(task.dynamic_shared_bytes, 0, max_int, "the size of shared memory");
    flag(task.has_parts);
    io_.text(task.symbol);
    io_.text(task.code);
  }

  void formula(auto& formula) {
    using Limits = std::numeric_limits<std::int64_t>;
    constexpr int max_steps = 64;
    int depth = 0;
    io_.list(formula.steps, [&](auto& step) {
      io_.choice(step.code, step_codes, "a formula's step");
      const bool reads_slot = step.reads_slot();
      reads_slot ? slot(step.operand) : io_.number(step.operand, Limits::min(), Limits::max(), "a constant");
      depth += reads_slot || step.code == Formula::Code::constant ? 1 : -1;
      Stream::require(depth > 0, "a formula's depth");
    });
    Stream::require(depth <= 1 && formula.steps.size() <= max_steps, "a formula's length");
  }

  Stream& io_;
  std::int64_t slot_count_ = 0;
};

}  // namespace

std::span<const Feature> vulkan_features() { return features; }

std::string encode(const Image& image) {
  Writer body;
  Body(body).image(image);
  Writer file{std::string(magic)};
  for (const std::int64_t word : {format_version, std::ssize(body.bytes), checksum(body.bytes)}) {
    file.word(word);
  }
  return file.bytes + body.bytes;
}

Image decode(std::string_view bytes) {
  if (bytes.substr(0, magic.size()) != magic.substr(0, bytes.size())) refuse("this is not a Raddle module");
  if (bytes.size() < header_bytes) refuse("the module is cut short: it ends inside its header");
  Reader in(bytes.substr(magic.size()));
  const std::int64_t version = in.word();
  if (version > format_version) {
    refuse(fmt::format("the module has format version {}, and this Raddle reads up to version {}; use a newer Raddle",
                       version, format_version));
  }
  const std::int64_t length = in.word();
  const std::int64_t sum = in.word();
  if (length > std::ssize(in.rest)) {
    refuse(fmt::format("the module is cut short: {} of its bytes are missing", length - std::ssize(in.rest)));
  }
  if (version < 1 || length != std::ssize(in.rest)) refuse("the module is damaged: its header does not describe it");
  if (sum != checksum(in.rest)) refuse("the module is damaged: its checksum does not match");
  Image image;
  Body(in).image(image);
  Reader::require(in.rest.empty(), "its length");
  return image;
}

}  // namespace raddle::deploy
