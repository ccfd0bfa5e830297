// Greedy fusion. Nodes are taken from the results back to the leaves, so when one is reached every kernel has already
// said which of its elements it wants. It is then computed where it is wanted, or stored as one more output of the
// first kernel that wants it, or given a kernel of its own.
#include <algorithm>
#include <deque>
#include <set>

#include "tensor/formula.h"
#include "tensor/machine.h"

namespace raddle::tensor {
namespace {

using Kind = Node::Kind;

/// Keeps kernels quick to compile, and their arguments within a GPU's limit.
constexpr std::size_t max_steps = 192;
constexpr std::size_t spare_steps_for_views = 32;
/// An expression that costs no more than this is cheaper to compute again than to store.
constexpr int cheap = 8;
constexpr std::size_t max_recomputations = 4;
constexpr int costly = 20;
/// Smaller kernels take about as long as their launch.
constexpr std::int64_t small_kernel = 1 << 15;

/// Where an element is wanted.
struct Place {
  int kernel = 0;
  int reduction = -1;      ///< The step in whose loop it is.
  std::int64_t times = 0;  ///< That the kernel comes here.
  bool feeds_product = false;
};

struct Demand {
  Place place;
  int step;
};

class Fuser {
 public:
  Fuser(const Device& device, std::span<Node* const> order, const std::vector<bool>& kept)
      : machine_(device), order_(order), kept_(kept), nodes_(order.size()) {
    for (const Node* const node : order) survey(*node);
  }

  std::vector<Task> run() {
    for (std::size_t slot = order_.size(); slot-- > 0;) place(*order_[slot]);
    return {std::move_iterator(tasks_.rbegin()), std::move_iterator(tasks_.rend())};
  }

 private:
  struct Facts {
    std::vector<Demand> demands;
    int cost = 0;  ///< Of an element, from the nearest nodes that are likely to be stored.
    bool follows_reduction = false;
    bool needs_own_kernel = false;
  };

  void survey(const Node& node) {
    Facts& facts = nodes_[node.slot];
    if (node.is_realised() || node.kind == Kind::scatter || node.kind == Kind::call || node.kind == Kind::product) {
      facts.cost = 1;
    } else if (node.kind == Kind::reduce) {
      facts.cost = 1;
      facts.follows_reduction = true;
    } else {
      facts.cost = node.kind == Kind::map ? cost_of(node.op) : 0;
      for (const NodePtr& operand : node.operands) {
        facts.cost = std::min(facts.cost + nodes_[operand->slot].cost, costly);
        facts.follows_reduction |= nodes_[operand->slot].follows_reduction;
      }
    }
  }

  Formula& formula(const Demand& demand) { return *tasks_[demand.place.kernel].formula; }
  Step& step(const Demand& demand) { return formula(demand).steps[demand.step]; }

  void place(const Node& node) {
    const Facts& facts = nodes_[node.slot];
    const std::vector<Demand>& demands = facts.demands;
    const bool is_apart =
        node.is_realised() || facts.needs_own_kernel || node.kind == Kind::scatter || node.kind == Kind::call;
    if (!is_apart && !kept_[node.slot] && is_worth_inlining(node)) {
      for (const Demand& demand : demands) compute(node, demand);
      return;
    }
    const Demand* const host = is_apart ? nullptr : find_host(node);
    for (const Demand& demand : demands) {
      if (&demand != host) load(node, demand);
    }
    if (host != nullptr) {
      store(node, *host);
    } else if (!node.is_realised()) {
      add_task(node);
    }
  }

  bool is_worth_inlining(const Node& node) {
    const Facts& facts = nodes_[node.slot];
    if (node.operands.empty()) return true;
    if (!std::ranges::all_of(facts.demands, [&](const Demand& demand) { return can_compute(node, demand); })) {
      return false;
    }
    if (node.kind == Kind::reduce || node.kind == Kind::product) return facts.demands.size() == 1;
    if (node.kind == Kind::view) return true;

    std::int64_t times = 0;
    std::set<int> kernels;
    std::set<int> loops;
    for (const Demand& demand : facts.demands) {
      times += demand.place.times;
      kernels.insert(demand.place.kernel);
      loops.insert(demand.place.reduction);
    }
    if (times <= node.size) return true;
    if (facts.cost <= cheap && facts.demands.size() <= max_recomputations) return true;
    // The passes of a row kernel may each compute it, but the taps of a stencil may not.
    if (kernels.size() > 1 || loops.size() < facts.demands.size()) return false;
    const bool is_broadcast = times > small_kernel && times >= 4 * node.size * std::ssize(loops);
    return !is_broadcast || facts.cost < costly || facts.follows_reduction;
  }

  bool can_compute(const Node& node, const Demand& demand) {
    const Formula& kernel = formula(demand);
    if (kernel.steps.size() >= max_steps + (node.kind == Kind::view ? spare_steps_for_views : 0)) return false;
    if (node.kind == Kind::view || node.operands.empty()) return true;
    if (demand.place.feeds_product) return false;
    if (node.kind != Kind::reduce && node.kind != Kind::product) return true;
    if (kernel.product || kernel.scatter) return false;
    return node.kind == Kind::reduce ? can_reduce(node, demand) : can_multiply(node, demand);
  }

  /// Whether the kernel's axes can be shared out among the product's.
  bool can_multiply(const Node& node, const Demand& demand) {
    if (!formula(demand).reductions.empty() || !is_whole(node, demand)) return false;
    IndexSpace space = formula(demand).space;
    const auto [matrix_row, column] = space.divide(step(demand).index, node.product.columns);
    return space.counts(column) && space.counts(space.divide(matrix_row, node.product.rows)[1]);
  }

  /// Whether it is wanted once for each row of the kernel, and there are enough rows to share out.
  bool can_reduce(const Node& node, const Demand& demand) {
    const Formula& kernel = formula(demand);
    const IndexSpace& space = kernel.space;
    const std::vector<int> axes = space.dependencies(kernel.loop);
    const std::vector<int> row_axes = space.dependencies(step(demand).index);
    const std::int64_t rows = space.volume(row_axes);
    if (!std::ranges::includes(axes, row_axes) || rows > node.size) return false;
    if (!kernel.reductions.empty()) return row_axes == space.dependencies(kernel.steps[kernel.reductions[0]].index);
    if (row_axes == axes || space.volume(axes) <= small_kernel) return true;
    return rows >= machine_.enough_rows && !std::ranges::binary_search(row_axes, space.axes_of(kernel.loop).back());
  }

  /// Whether the kernel's loop visits each of the node's elements once.
  bool is_whole(const Node& node, const Demand& demand) {
    const Formula& kernel = formula(demand);
    const Index& index = step(demand).index;
    const std::vector<int> axes = kernel.space.dependencies(kernel.loop);
    return demand.place.reduction < 0 && !demand.place.feeds_product && kernel.space.counts(index) &&
           kernel.space.dependencies(index) == axes && kernel.space.volume(axes) == node.size;
  }

  /// The first kernel to run of those that want the node, if it can store it for the rest.
  const Demand* find_host(const Node& node) {
    const std::vector<Demand>& demands = nodes_[node.slot].demands;
    const auto kernel_of = [](const Demand& demand) { return demand.place.kernel; };
    const auto first = std::ranges::max_element(demands, {}, kernel_of);
    if (first == demands.end() || std::ranges::count(demands, kernel_of(*first), kernel_of) > 1) return nullptr;
    return !formula(*first).scatter && is_whole(node, *first) && can_compute(node, *first) ? &*first : nullptr;
  }

  void add_task(const Node& node) {
    Task& task = tasks_.emplace_back(Task{node.slot, {}});
    if (node.kind == Kind::call) {
      for (const NodePtr& operand : node.operands) nodes_[operand->slot].needs_own_kernel = true;
      return;
    }
    const bool scatters = node.kind == Kind::scatter;
    const std::int64_t size = scatters ? node.operands[2]->size : node.size;
    Formula& kernel = task.formula.emplace();
    kernel.loop = kernel.space.add_axis(size);
    const Place place{.kernel = static_cast<int>(tasks_.size()) - 1, .times = size};
    if (!scatters) return store(node, {place, want(node, place, kernel.loop)});
    nodes_[node.operands[0]->slot].needs_own_kernel = true;
    kernel.scatter = {want(*node.operands[1], place, kernel.loop), node.op};
    kernel.outputs.push_back({{node.slot, node.type, node.size}, want(*node.operands[2], place, kernel.loop)});
    widen_for(node, kernel);
  }

  static void widen_for(const Node& node, Formula& kernel) {
    // Sums of terms may pass the size on their way.
    if (node.size > INT32_MAX / 2) kernel.index_type = Scalar::i64;
  }

  /// The step that gives that element.
  int want(const Node& node, const Place& place, const Index& index) {
    Formula& kernel = *tasks_[place.kernel].formula;
    std::vector<Demand>& demands = nodes_[node.slot].demands;
    const Index plain = kernel.space.expanded(index);
    for (Demand& known : demands) {
      if (known.place.kernel != place.kernel || kernel.space.expanded(step(known).index) != plain) continue;
      known.place.feeds_product |= place.feeds_product;
      return known.step;
    }
    widen_for(node, kernel);
    kernel.steps.push_back({.type = node.type, .index = plain});
    return demands.emplace_back(Demand{place, static_cast<int>(kernel.steps.size()) - 1}).step;
  }

  void load(const Node& node, const Demand& demand) {
    std::vector<Formula::Array>& inputs = formula(demand).inputs;
    const auto known = std::ranges::find(inputs, node.slot, &Formula::Array::slot);
    step(demand).argument = static_cast<int>(known - inputs.begin());
    if (known == inputs.end()) inputs.push_back({node.slot, node.type, node.size});
  }

  void store(const Node& node, const Demand& demand) {
    formula(demand).outputs.push_back({{node.slot, node.type, node.size}, demand.step});
    compute(node, demand);
  }

  static int add_argument(Formula& kernel, const Formula::Argument& argument) {
    const auto known = std::ranges::find(kernel.arguments, argument.slot, &Formula::Argument::slot);
    const auto number = static_cast<int>(known - kernel.arguments.begin());
    if (known == kernel.arguments.end()) kernel.arguments.push_back(argument);
    return number;
  }

  void compute(const Node& node, Demand demand) {
    Formula& kernel = formula(demand);
    Step made = step(demand);
    made.op = node.op;
    made.where = node.where;
    const auto operand = [&](int number, const Index& index) {
      return want(*node.operands[number], demand.place, index);
    };
    switch (node.kind) {
      case Kind::constant:
        made.kind = Step::Kind::argument;
        made.argument = add_argument(kernel, {node.slot, node.type});
        break;
      case Kind::iota:
        made.kind = Step::Kind::index;
        break;
      case Kind::view:
        made.kind = Step::Kind::same;
        made.operands = {operand(0, index_in_source(node, kernel, made))};
        if (!made.bounds.empty()) made.operands.push_back(operand(1, {}));
        break;
      case Kind::gather:
        made.kind = Step::Kind::same;
        made.lookup = operand(1, made.index);
        made.operands = {
            operand(0, kernel.space.add({Atom::Kind::value, node.operands[0]->size, made.index, *made.lookup}))};
        break;
      case Kind::reduce: {
        const std::int64_t length = node.operands[0]->size / node.size;
        made.kind = Step::Kind::reduction;
        made.loop = kernel.space.add_axis(length);
        demand.place.reduction = demand.step;
        demand.place.times = kernel.space.volume(kernel.space.dependencies(made.index)) * length;
        Index element = made.loop;
        element.add(made.index, length);
        made.operands = {operand(0, element)};
        kernel.reductions.push_back(demand.step);
        break;
      }
      case Kind::product:
        made.kind = Step::Kind::product;
        multiply(node, demand);
        break;
      default:
        made.kind = Step::Kind::map;
        for (int number = 0; number < std::ssize(node.operands); ++number) {
          made.operands.push_back(operand(number, made.index));
        }
    }
    step(demand) = std::move(made);
  }

  /// Also gives the step the bounds of any padding.
  static Index index_in_source(const Node& view, Formula& kernel, Step& step) {
    const Move& move = *view.move;
    IndexSpace& space = kernel.space;
    const Shift shift(view);
    Index source{.constant = move.offset - (shift.count * shift.unit)};
    if (shift.count > 0) {
      const std::int64_t room = view.operands[0]->size - 1 - move.reach()[1];
      const int argument = add_argument(kernel, {view.slot, Scalar::i64, true});
      source.add(space.add({Atom::Kind::argument, shift.count + (room / shift.unit) + 1, {}, argument}), shift.unit);
    }
    const auto is_padded = [&](std::size_t axis) {
      return move.padding && move.padding->extents[axis] != move.shape[axis];
    };
    Index rest = step.index;
    for (std::size_t end = move.shape.size(); end > 0;) {
      // Axes that follow on from each other in the source count as one.
      const std::size_t last = --end;
      std::int64_t extent = move.shape[last];
      if (extent == 1) continue;
      while (end > 0 && !is_padded(last) && !is_padded(end - 1) &&
             (move.shape[end - 1] == 1 || move.strides[end - 1] == extent * move.strides[last])) {
        extent *= move.shape[--end];
      }
      Index digit = rest;
      if (count_of({move.shape.begin(), move.shape.begin() + end}) > 1) {
        auto [quotient, remainder] = space.divide(rest, extent);
        rest = std::move(quotient);
        digit = std::move(remainder);
      }
      if (is_padded(last)) {
        digit.constant -= move.padding->start[last];
        step.bounds.push_back({digit, move.padding->extents[last]});
        digit = space.clamp(digit, move.padding->extents[last]);
      }
      source.add(digit, move.strides[last]);
    }
    return source;
  }

  void multiply(const Node& node, const Demand& demand) {
    Formula& kernel = formula(demand);
    const auto [batches, rows, columns, depth] = node.product;
    const auto [matrix_row, column] = kernel.space.divide(step(demand).index, columns);
    const auto [batch, row] = kernel.space.divide(matrix_row, rows);
    const Index inner = kernel.space.add_axis(depth);
    Index left = inner;
    left.add(matrix_row, depth);
    Index right = column;
    right.add(inner, columns);
    right.add(batch, depth * columns);
    const Place place{.kernel = demand.place.kernel, .times = node.size * depth, .feeds_product = true};
    kernel.product = {node.product,
                      batch,
                      row,
                      column,
                      inner,
                      demand.step,
                      want(*node.operands[0], place, left),
                      want(*node.operands[1], place, right)};
  }

  const Machine machine_;
  std::span<Node* const> order_;
  const std::vector<bool>& kept_;
  std::vector<Facts> nodes_;  ///< By slot.
  std::deque<Task> tasks_;    ///< The last to run comes first.
};

}  // namespace

Shift::Shift(const Node& view) {
  // Loads of four elements can then be aligned.
  constexpr std::int64_t aligned = 4;
  const Node& source = *view.operands[0];
  unit =
      source.is_realised() || source.kind == Kind::iota ? (Machine(view.device).is_gpu ? aligned : 1) : view.move->row;
  count = view.move->reach()[0] / unit;
}

std::vector<Task> fuse(const Device& device, std::span<Node* const> order, const std::vector<bool>& kept) {
  return Fuser(device, order, kept).run();
}

}  // namespace raddle::tensor
