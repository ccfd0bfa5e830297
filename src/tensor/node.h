// The graph. A node is an immutable run of elements with no shape of its own: only views, padding, reductions and
// products give structure to the numbers of elements, so a reshape is no node at all.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "raddle/core/error.h"
#include "raddle/driver/view.h"
#include "raddle/tensor/types.h"

namespace raddle::tensor {

class Engine;
struct LostDerivative;
struct Node;
using NodePtr = std::shared_ptr<Node>;

enum class Op : std::uint8_t {
#define RADDLE_TENSOR_UNARY(name, ...) name,
#define RADDLE_TENSOR_BINARY(name, ...) name,
#include "raddle/tensor/operations.def"
  cast,        ///< (x), to the node's type; also a copy, and a scatter's way of replacing.
  select,      ///< (bool, a, b)
  complex,     ///< (real, imaginary)
  wrap_index,  ///< (index, extent): counts a negative one from the end, checks it, and keeps it in range.
  uniform,     ///< (u64 key, u64 counter): random, as `lib::random` is for the node's type.
  normal,      ///< (u64 key, u64 counter)
};

/// Roughly, in additions; 0 if it is not a primitive.
int cost_of(Op op);

/// The bits of an element: a real number, or the two parts of a complex one.
using Element = std::array<Bits, 2>;

/// One step of a view. Element (i, j...) of `shape` is number `offset + i * strides[0] + j * strides[1]...` of the
/// source. With padding, indices count from the start of the box that the source fills.
struct Move {
  struct Padding {
    Sizes start;
    Sizes extents;
    Element fill{};
    bool operator==(const Padding&) const = default;
  };

  /// The lowest and highest elements of the source that it reaches. It must have some.
  [[nodiscard]] std::array<std::int64_t, 2> reach() const;

  Sizes shape;
  Sizes strides;
  std::int64_t offset = 0;
  std::optional<Padding> padding;
  /// Elements of the source for each index of its first axis.
  std::int64_t row = 1;
  /// In a tensor's chain of steps, the one before.
  std::shared_ptr<const Move> inner;
};

/// Of the product of `batches` pairs of row-major matrices, `rows` by `depth` and `depth` by `columns`.
struct ProductShape {
  std::int64_t batches = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
};

/// Launches kernels of its own. Each view has one axis, and `output` holds anything at first.
using Routine = std::function<void(std::span<const View> inputs, const View& output)>;

struct Node {
  enum class Kind : std::uint8_t {
    buffer,    ///< () in `cells`.
    constant,  ///< () `value` everywhere. It reaches kernels as an argument.
    iota,      ///< () 0, 1, 2...
    map,       ///< `op` of operands of the same size.
    view,      ///< (source), by `move`; with padding, (source, fill).
    reduce,    ///< (x): combines each run of `x.size / size` elements by add, multiply, maximum or minimum.
    product,   ///< (a, b), as in `product`.
    gather,    ///< (source, numbers of its elements)
    /// (base, numbers, values): the base, with each value put in or added to that element. `Op::cast` puts it, and
    /// `Op::select` does so unless the number is negative.
    scatter,
    call,  ///< `routine` of the operands.
  };

  Node(Device device, Engine& engine, Kind kind, Type type, std::int64_t size)
      : device(std::move(device)), engine(engine), kind(kind), type(type), size(size) {}
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  [[nodiscard]] bool is_realised() const { return static_cast<bool>(cells); }
  /// Once it is realised. This may free the nodes below it.
  void drop_graph();

  const Device device;
  Engine& engine;
  Kind kind;
  Op op = Op::cast;
  const Type type;
  const std::int64_t size;
  std::vector<NodePtr> operands;
  Element value{};
  std::shared_ptr<const Move> move;
  ProductShape product;
  std::shared_ptr<const Routine> routine;
  const SourceLocation* where = nullptr;  ///< Of a `wrap_index`, for its error. The engine owns it.

  /// Once it is realised. Then it becomes a `buffer` and drops its operands, unless it `keeps_graph`.
  View cells;
  bool is_pooled = false;   ///< Its cells go back to the pool when it dies.
  bool is_shared = false;   ///< Kernels may write its cells.
  bool has_sharer = false;  ///< A variable is meant to see those writes.
  /// For gradients. A node of floats inherits it from any operand.
  bool keeps_graph = false;
  /// Null unless it was computed from a field that a tape or forward mode was following.
  std::shared_ptr<const LostDerivative> lost;

  // For the scheduler.
  bool was_computed = false;  ///< By a kernel that did not store it.
  int depth = 0;              ///< Of the pending graph below it, when it was made.
  int variables = 0;          ///< That now hold it.
  int slot = 0;
  std::uint64_t visit = 0;
};

/// Tells the observers of a shared operand that it is read, and notes in the node any derivative that they lose.
/// Throws in a recording, whose replays would not read it again.
void note_operand(Node& node, const Node& operand);
/// Throws if the node is now given to a kernel that would want the derivative that it lost.
void refuse_lost_derivative(const Node& node);
/// Whether the element numbers are plainly all different, as those of a slice are.
bool are_distinct(const Node& numbers);

// These make nodes, and check nothing. The caller holds the engine's lock. A result with no elements is a constant.

NodePtr make_leaf(const Device& device, Node::Kind kind, Type type, std::int64_t size);
NodePtr make_constant(const Node& neighbour, Type type, std::int64_t size, const Element& value);
NodePtr make_node(Node::Kind kind, Op op, Type type, std::int64_t size, std::vector<NodePtr> operands);
/// Ignores the move's `inner`.
NodePtr make_view(NodePtr source, const std::shared_ptr<const Move>& move);
/// Of element numbers below `size`.
inline Scalar number_type(std::int64_t size) { return size <= INT32_MAX ? Scalar::i32 : Scalar::i64; }

inline void check_same_device(const Device& a, const Device& b) {
  if (a != b) throw Error(ErrorKind::argument, "the tensors belong to different devices; move one with to_device");
}
/// Throws if the type has no such element, as for 300 and u8.
Element element_of(const Number& number, Type type);
std::int64_t count_of(const Sizes& shape);
Sizes row_major_strides(const Sizes& shape);

}  // namespace raddle::tensor
