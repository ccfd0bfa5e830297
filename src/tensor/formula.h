// One fused kernel, before it is given a schedule. Nodes are named by their slots, so it serves any graph of the same
// structure.
#pragma once

#include <optional>

#include "tensor/index_space.h"
#include "tensor/node.h"

namespace raddle::tensor {

/// One element of one node.
struct Step {
  enum class Kind : std::uint8_t {
    load,      ///< From the input `argument`.
    argument,  ///< The scalar `argument`.
    index,
    map,
    same,       ///< As its first operand; or as its second, unless every one of `bounds` holds.
    reduction,  ///< Of its operand over `loop`.
    product,
  };
  /// That `0 <= index < extent`.
  struct Bound {
    Index index;
    std::int64_t extent;
  };

  Kind kind = Kind::load;
  Op op = Op::cast;
  Type type;
  Index index;  ///< Which element.
  std::vector<int> operands;
  int argument = 0;
  Index loop;
  std::vector<Bound> bounds;
  /// The step that checks a gather's index. It must run even if the source is the same everywhere.
  std::optional<int> lookup;
  const SourceLocation* where = nullptr;
};

struct Formula {
  struct Array {
    int slot;
    Type type;
    std::int64_t size;
  };
  /// A constant's value, or else how many `Shift::unit`s a view is shifted by.
  struct Argument {
    int slot;
    Type type;
    bool is_shift = false;
  };
  struct Output {
    Array array;
    int step;  ///< Its index is where it goes.
  };
  /// Each index `counts`, and the first three make up the `loop`. The step is the sum over `inner` of `left * right`.
  struct Product {
    ProductShape shape;
    Index batch, row, column, inner;
    int step = 0, left = 0, right = 0;
  };
  /// The only output goes to the element that a step numbers.
  struct Scatter {
    int number;
    Op op;
  };

  IndexSpace space;
  Index loop;
  std::vector<Step> steps;
  std::vector<Array> inputs;
  std::vector<Argument> arguments;
  std::vector<Output> outputs;
  Scalar index_type = Scalar::i32;

  // A kernel has at most one of the next three.
  /// Each comes before those that it uses. All depend on the same axes of the loop, which number the rows.
  std::vector<int> reductions;
  std::optional<Product> product;
  std::optional<Scatter> scatter;
};

/// A slice that moves from launch to launch, as a batch does, must not be compiled again. So most of a view's offset is
/// an argument, and only the rest is in the code, where it shows how loads are aligned and how indices divide.
struct Shift {
  explicit Shift(const Node& view);

  std::int64_t unit;
  std::int64_t count;
};

/// A kernel, or a node that is realised in a way of its own.
struct Task {
  int slot;
  std::optional<Formula> formula;
};

/// Fuses the nodes, which are in order, into kernels that store at least those that are `kept`.
std::vector<Task> fuse(const Device& device, std::span<Node* const> order, const std::vector<bool>& kept);

}  // namespace raddle::tensor
