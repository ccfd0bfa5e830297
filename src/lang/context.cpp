#include "lang/context.h"

#include <fmt/core.h>

#include <atomic>

#include "runtime/cpu/stack.h"

namespace raddle::lang {
namespace {

constexpr std::size_t max_size = 1'000'000;
/// Tracing recurses for each.
constexpr std::size_t max_inlining = 500;
/// Enough to trace one more statement, or to throw.
constexpr std::size_t least_stack = 32 << 10;

thread_local Context* innermost = nullptr;

std::uint32_t next_serial() {
  static std::atomic<std::uint32_t> count{0};
  return ++count;
}

}  // namespace

Context::Context(ir::Builder& builder, Settings settings)
    : builder(builder), settings(std::move(settings)), serial(next_serial()), outer_(innermost) {
  frames.push_back({.depth = builder.depth()});
  innermost = this;
}

Context::~Context() { innermost = outer_; }

Context& Context::current() {
  if (innermost == nullptr) throw Error(ErrorKind::syntax, "this can only be used inside a kernel");
  return *innermost;
}

bool Context::is_active() { return innermost != nullptr; }

Expr Context::add_parameter(const ValueType& type) {
  ir::Values components(type.shape.size());
  for (ir::Value& component : components) component = builder.param(type.scalar, builder.function().slot_count++);
  return {type, std::move(components)};
}

ArrayRef Context::add_field(const ValueType& element, const Layout& layout) {
  Scalar extent_type = Scalar::i32;
  for (const Layout::Axis& axis : layout.axes) {
    const ir::Interval bounds{axis.origin, axis.origin + axis.extent()};
    if (!bounds.within(ir::Interval::of(Scalar::i32))) extent_type = Scalar::i64;
  }
  return add_argument(element, layout, extent_type);
}

ArrayRef Context::add_stand_in(const ValueType& element, const Layout& layout) {
  const ArrayRef array = add_field(element, layout);
  builder.function().memories[array.memory().index].stand_in = true;
  return array;
}

ArrayRef Context::add_array(const ValueType& element, int rank, Scalar extent_type) {
  Layout layout{std::vector<Layout::Axis>(rank, {.digits = {{dynamic, dynamic}}})};
  if (element.shape.rank > 0) layout.axes.push_back({.digits = {{element.shape.rows, dynamic}}});
  if (element.shape.rank > 1) layout.axes.back().digits.push_back({element.shape.columns, dynamic});
  const ArrayRef array = add_argument(element, std::move(layout), extent_type);
  builder.function().slot_count += 2 * (rank + element.shape.rank);
  return array;
}

ArrayRef Context::add_argument(const ValueType& element, Layout layout, Scalar extent_type) {
  const int rank = static_cast<int>(layout.axes.size()) - (element.shape.rank > 0 ? 1 : 0);
  const ir::MemoryId memory = builder.add_memory({.space = ir::Space::argument,
                                                  .scalar = element.scalar,
                                                  .layout = std::move(layout),
                                                  .slot = builder.function().slot_count++});
  return {memory, element, rank, extent_type};
}

void Context::finish() const {
  if (frames.size() > 1) fail(ErrorKind::syntax, "the kernel ended inside an `if`, a loop or a block");
}

Expr Context::wrap(ir::Value value) const { return {{builder.type(value).scalar, {}}, {value}}; }

ir::Value Context::unwrap(const Expr& scalar) {
  if (scalar.shape().rank != 0)
    fail(ErrorKind::type, fmt::format("expected a scalar, not {}", to_string(scalar.type())));
  return scalar.components().front();
}

std::vector<Expr> Context::emit_call(Opcode code, std::int64_t callee, ir::Values hidden,
                                     std::span<const Expr> arguments, std::span<const ValueType> result_types) const {
  ir::Values operands = std::move(hidden);
  for (const Expr& argument : arguments) {
    operands.insert(operands.end(), argument.components().begin(), argument.components().end());
  }
  std::vector<ir::Type> types;
  for (const ValueType& type : result_types) types.insert(types.end(), type.shape.size(), type.scalar);
  const ir::Values flat = builder.emit(code, types, operands, {.immediate = callee}).results();

  std::vector<Expr> results;
  for (auto next = flat.begin(); const ValueType& type : result_types) {
    results.emplace_back(type, ir::Values(next, next + type.shape.size()));
    next += type.shape.size();
  }
  return results;
}

Frame& Context::open(Frame frame) {
  if (frame.kind != Frame::Kind::block) builder.open_region();
  frame.depth = builder.depth();
  frame.location = builder.location;
  return frames.emplace_back(std::move(frame));
}

Frame& Context::block(int number) {
  if (number <= 0 || number >= std::ssize(frames) || frames[number].kind != Frame::Kind::block) {
    fail(ErrorKind::syntax, "this block has already ended");
  }
  return frames[number];
}

Frame* Context::parallel_loop() {
  for (Frame& frame : frames) {
    if (frame.depth > 0) return frame.kind == Frame::Kind::parallel ? &frame : nullptr;
  }
  return nullptr;
}

ir::MemoryId Context::add_local(const ValueType& type, int depth) {
  const bool is_private = builder.root_depth() > 0 || (depth > 0 && parallel_loop() != nullptr);
  const ir::Space space = is_private ? ir::Space::local : ir::Space::frame;
  if (type.shape.rank == 0) return builder.add_memory({.space = space, .scalar = type.scalar});
  return builder.add_memory(space, type.scalar, type.shape.size());
}

ir::MemoryId Context::add_zeroed_local(const ValueType& type, int depth) {
  const ir::MemoryId memory = add_local(type, depth);
  const ir::Builder::AtDepth ahead(builder, depth);
  for (int number = 0; number < type.shape.size(); ++number) {
    const ir::Values subscript(type.shape.rank > 0 ? 1 : 0, builder.integer(Scalar::i32, number));
    builder.store(memory, subscript, builder.constant(type.scalar, 0));
  }
  return memory;
}

ir::Value Context::random_key() {
  if (frames.front().random_key) return frames.front().random_key;
  if (!random_slot_) random_slot_ = builder.function().slot_count++;
  return builder.param(Scalar::u64, *random_slot_);
}

Reports& Context::open_log() {
  if (reports_) return *reports_;
  const ir::MemoryId log = add_field({Scalar::u64, {}}, Layout::row_major(std::array{Log::size})).memory();
  ir::MemoryId header = log;
  if (!settings.device.has(Feature::int64_atomics)) {
    ir::Memory halves = builder.function()[log];
    halves.scalar = Scalar::u32;
    header = builder.add_memory(halves);
  }
  return reports_.emplace(Reports{log, header, builder.function()[log].slot, builder.function().slot_count++});
}

ir::Value Context::has_failed() {
  const ir::Value position = builder.integer(Scalar::i32, open_log().in_header(Log::failed));
  return builder.apply(Opcode::ne, builder.load(open_log().header, {&position, 1}), 0);
}

void fail(ErrorKind kind, const std::string& message) {
  if (innermost == nullptr) throw Error(kind, message);
  throw Error(kind, message, innermost->builder.function().locations->chain(innermost->builder.location));
}

void set_location(std::string_view file, int line, int column) {
  Context& context = Context::current();
  ir::Locations& locations = *context.builder.function().locations;
  const ir::LocationId caller = context.callers.empty() ? ir::LocationId{} : context.callers.back();
  context.builder.location = locations.add({locations.intern(file), line, column, caller});
  // Code that folds away makes no ops, but it still takes time to trace.
  if (context.builder.function().ops.size() > max_size || context.builder.location.index > max_size) {
    fail(ErrorKind::syntax,
         fmt::format("the kernel has grown past {} operations; use a run-time loop or a function that is not inlined",
                     max_size));
  }
  if (runtime::cpu::stack_left().value_or(least_stack) < least_stack)
    fail(ErrorKind::syntax, "the kernel nests too deeply for this thread's stack; trace it on a thread that has more");
}

void enter_call() {
  Context& context = Context::current();
  if (context.callers.size() == max_inlining) {
    fail(
        ErrorKind::syntax,
        fmt::format("functions are inlined more than {} deep; their recursion must end while compiling", max_inlining));
  }
  context.callers.push_back(context.builder.location);
}

void leave_call() {
  Context& context = Context::current();
  if (context.callers.empty()) fail(ErrorKind::internal, "no call is open");
  context.builder.location = context.callers.back();
  context.callers.pop_back();
}

}  // namespace raddle::lang
