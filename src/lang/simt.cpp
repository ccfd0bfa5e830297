#include "raddle/lang/simt.h"

#include <fmt/format.h>

#include <algorithm>

#include "lang/blocks.h"
#include "lang/context.h"

namespace raddle::lang {
namespace {

/// The widest access of a GPU.
constexpr int shared_alignment = 16;

void check_block_size(std::int64_t size) {
  if (size >= 1 && size <= capabilities().max_block_size) return;
  fail(ErrorKind::argument,
       fmt::format("a block has from 1 to {} threads on this device, not {}", capabilities().max_block_size, size));
}

/// The parallel loop, whose block size is settled from now on.
Frame& block_loop() {
  Frame* loop = Context::current().parallel_loop();
  if (loop == nullptr) {
    fail(ErrorKind::syntax,
         "blocks of threads exist only inside a parallel loop: not in a serial one, nor in a recursive function");
  }
  if (loop->hints.block_size == 0) loop->hints.block_size = default_block_size;
  check_block_size(loop->hints.block_size);
  return *loop;
}

ir::Builder& block_builder() {
  block_loop();
  return Context::current().builder;
}

Expr position(Opcode code) { return Context::current().wrap(block_builder().pure(code, Scalar::i32)); }

void statement(Opcode code, std::int64_t immediate = 0) { block_builder().emit(code, {}, {}, {immediate}); }

/// Whether every block is known to be full.
bool is_even(const Frame& loop) {
  if (loop.hints.cooperative) return true;
  const ir::Function& function = Context::current().builder.function();
  Bits left = 1;
  for (std::size_t bound = 0; bound < loop.operands.size(); bound += 2) {
    const std::optional<Bits> begin = function.constant(loop.operands[bound]);
    const std::optional<Bits> end = function.constant(loop.operands[bound + 1]);
    if (begin && end) left = left * ((*end - *begin) % loop.hints.block_size) % loop.hints.block_size;
  }
  return left == 0;
}

Expr as_vector(const std::vector<Expr>& components) {
  return compose(Shape::vector(static_cast<int>(components.size())), components);
}

}  // namespace

const Capabilities& capabilities() { return Context::current().settings.device; }

LaunchPosition begin_launch(std::span<const Expr> grid, std::span<const int> block, LoopConfig config) {
  if (grid.empty() || grid.size() > 3 || block.empty() || block.size() > 3) {
    fail(ErrorKind::argument, "a grid and a block each have one, two or three axes");
  }
  if (!can_be_parallel() || config.serial) {
    fail(ErrorKind::syntax, "a launch is a parallel loop, so it must stand at the outermost scope of a kernel");
  }
  std::int64_t size = 1;
  for (const int extent : block) check_block_size(size *= extent);
  if (config.block_size != 0 && config.block_size != size) {
    fail(ErrorKind::argument,
         fmt::format("this launch has blocks of {} threads, but is configured for {}", size, config.block_size));
  }
  config.block_size = static_cast<int>(size);

  std::vector<Range> ranges;
  const Expr zero = integer(Scalar::i32, 0);
  for (const Expr& extent : grid) {
    if (!is_integer(extent.scalar())) {
      fail(ErrorKind::type, fmt::format("a grid's extent is an integer, not {}", to_string(extent.type())));
    }
    ranges.push_back({zero, extent});
  }
  ranges.push_back({zero, integer(Scalar::i32, size)});
  std::vector<Expr> blocks = begin_for(ranges, config);
  blocks.pop_back();
  Context::current().frames.back().hints.cooperative = true;

  std::vector<Expr> threads(block.size());
  Expr rest = thread_index();
  for (std::size_t axis = block.size(); axis-- > 1;) {
    const Expr extent = integer(Scalar::i32, block[axis]);
    threads[axis] = apply(Opcode::rem, {rest, extent});
    rest = apply(Opcode::div, {rest, extent});
  }
  threads[0] = rest;
  return {as_vector(blocks), as_vector(threads)};
}

int block_size() { return block_loop().hints.block_size; }
Expr live_threads() {
  return is_even(block_loop()) ? integer(Scalar::i32, block_size()) : position(Opcode::live_threads);
}
Expr thread_index() { return position(Opcode::thread_index); }
Expr block_index() { return position(Opcode::block_index); }
Expr block_count() { return position(Opcode::block_count); }

bool is_converged() { return is_even(block_loop()) && Context::current().builder.depth() == block_loop().depth; }

ArrayRef shared_array(const ValueType& element, std::span<const std::int64_t> shape) {
  Frame& loop = block_loop();
  const std::int64_t limit = capabilities().shared_bytes;
  auto bytes = static_cast<double>(element.shape.size() * byte_size(element.scalar));
  for (const std::int64_t extent : shape) {
    if (extent < 1) fail(ErrorKind::argument, fmt::format("a shared array cannot have an extent of {}", extent));
    bytes *= static_cast<double>(extent);
  }
  if (const double total = static_cast<double>(loop.shared_bytes) + bytes; total > static_cast<double>(limit)) {
    fail(ErrorKind::device,
         fmt::format("this loop needs {:.0f} bytes of shared memory so far, and the device has {}", total, limit));
  }
  loop.shared_bytes += (static_cast<std::int64_t>(bytes) + shared_alignment - 1) / shared_alignment * shared_alignment;

  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  if (element.shape.rank > 0) extents.push_back(element.shape.size());
  const ir::MemoryId memory = Context::current().builder.add_memory({.space = ir::Space::shared,
                                                                     .scalar = element.scalar,
                                                                     .layout = Layout::row_major(extents),
                                                                     .alignment = shared_alignment});
  Context::current().owners[memory.index] = Context::current().builder.region_at(loop.depth);
  return {memory, element, static_cast<int>(shape.size()), Scalar::i32};
}

ArrayRef shared_scratch(std::string_view purpose, const ValueType& element, std::int64_t size) {
  ir::MemoryId& memory = block_loop().scratch[fmt::format("{} {} {}", purpose, to_string(element), size)];
  if (!memory) memory = shared_array(element, {&size, 1}).memory();
  return ArrayRef(memory, element, 1, Scalar::i32).with(Bounds::unchecked);
}

void block_barrier() { statement(Opcode::barrier); }
void partial_barrier() { statement(Opcode::barrier, 1); }
void subgroup_barrier() { statement(Opcode::subgroup_wait); }
void fence(Scope scope) { statement(Opcode::fence, static_cast<int>(scope)); }

Expr ordered_atomic(const Place& place, Opcode code, std::span<const Expr> operands, Scope scope, Order order) {
  const std::size_t wanted = code == Opcode::keep ? 0 : code == Opcode::replace_if ? 2 : 1;
  if (operands.size() != wanted) {
    fail(ErrorKind::argument, fmt::format("this atomic takes {} operands, not {}", wanted, operands.size()));
  }
  if (order == Order::release || order == Order::acquire_release) fence(scope);
  const Place cell = place.relaxed(scope);
  Expr old = wanted == 0   ? cell.atomic_load()
             : wanted == 2 ? cell.compare_and_swap(operands[1], operands[0])
                           : cell.atomic(code, operands[0]);
  if (order == Order::acquire || order == Order::acquire_release) fence(scope);
  return old;
}

Expr subgroup_shuffle(const Expr& value, const Expr& lane) {
  ir::Builder& out = block_builder();
  if (!is_integer(lane.scalar())) {
    fail(ErrorKind::type, fmt::format("a lane is named by an integer, not {}", to_string(lane.type())));
  }
  const ir::Value from =
      out.apply(Opcode::bit_and, Context::unwrap(cast(lane, Scalar::i32)), capabilities().subgroup_size - 1);
  // Hardware moves whole words.
  const Scalar bits = is_narrow_float(value.scalar()) ? Scalar::u16 : value.scalar();
  const ir::Type word = bit_width(bits) < 32 ? Scalar::u32 : bits;
  ir::Values received;
  for (const ir::Value component : value.components()) {
    const ir::Value sent = out.convert(out.bit_cast(component, bits), word.scalar);
    const ir::Value got = out.emit(Opcode::subgroup_shuffle, {&word, 1}, std::array{sent, from}).result();
    received.push_back(out.bit_cast(out.convert(got, bits), value.scalar()));
  }
  return {value.type(), std::move(received)};
}

Expr subgroup_ballot(const Expr& condition) {
  const ir::Type mask = Scalar::u64;
  const ir::Value holds = Context::unwrap(cast(condition, Scalar::u1));
  return Context::current().wrap(block_builder().emit(Opcode::subgroup_ballot, {&mask, 1}, {&holds, 1}).result());
}

void expect_together(Scope scope, const ArrayRef& array, std::span<const Expr> indices) {
  const Place cell = array.with(Bounds::unchecked).at(indices);
  block_builder().emit(Opcode::together, {}, cell.subscript().components(), {static_cast<int>(scope)});
}

void expect_together(Scope scope) { statement(Opcode::together, static_cast<int>(scope)); }

void copy_in_background(const std::function<void()>& copy) {
  if (!capabilities().has(Feature::asynchronous_copies)) return copy();
  statement(Opcode::begin_copy);
  copy();
  statement(Opcode::end_copy);
}

void emit_commit_copies() {
  block_loop();
  if (capabilities().has(Feature::asynchronous_copies)) statement(Opcode::commit_copies);
}

void emit_wait_for_copies(int groups_left) {
  block_loop();
  if (capabilities().has(Feature::asynchronous_copies)) statement(Opcode::wait_for_copies, groups_left);
}

}  // namespace raddle::lang
