#include "ir/verifier.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/queries.h"
#include "ir/text.h"

namespace raddle::ir {
namespace {

using Types = std::vector<Type>;

std::string describe(const Types& types) {
  std::string text;
  for (const Type type : types) text += (text.empty() ? "" : ", ") + to_text(type);
  return '(' + text + ')';
}

bool is_index(Type type) { return is_signed_integer(type.scalar) && !type.is_vector(); }

class Verifier {
 public:
  explicit Verifier(const Function& function)
      : function_(function),
        routines_(function.routines()),
        visible_(function.values.size()),
        entered_(function.regions.size()) {}

  void run() { check_region(Function::body, nullptr, {}, {}); }

 private:
  /// An op, with the types of its operands and results.
  struct Site {
    const Op& op;
    Types operands;
    Types results;
  };

  void require(bool holds, const Site* site, std::string_view rule) const {
    if (holds) return;
    if (site == nullptr) throw Error(ErrorKind::internal, fmt::format("invalid IR in `{}`: {}", function_.name, rule));
    throw Error(ErrorKind::internal,
                fmt::format("invalid IR in `{}`, at `{} {} -> {}`: {}", function_.name, name(site->op.code),
                            describe(site->operands), describe(site->results), rule),
                function_.locations->chain(site->op.location));
  }

  void require_signature(const Site& site, const Types& operands, const Types& results) const {
    if (site.operands == operands && site.results == results) return;
    require(false, &site, fmt::format("expected {} -> {}", describe(operands), describe(results)));
  }

  void require_counts(const Site& site, std::size_t operands, std::size_t results) const {
    require(site.operands.size() == operands, &site, "wrong number of operands");
    require(site.results.size() == results, &site, "wrong number of results");
  }

  Type use(Value value, const Site* site) const {
    require(value.index < function_.values.size(), site, "uses a value that does not exist");
    const Type type = function_.type(value);
    if (const auto bits = function_.constant(value)) {
      require(evaluate_bit_cast(type.scalar, *bits) == *bits, site, "uses a constant with stray bits");
    } else if (const Op* param = function_.match(value, Opcode::param)) {
      require(param->immediate >= 0 && std::cmp_less(param->immediate, function_.slot_count), site,
              "reads past the last slot");
    } else {
      require(visible_[value.index], site, "uses a value that is not visible");
    }
    return type;
  }

  void define(Value value, RegionId region, const Site* site) {
    require(value.index < function_.values.size() && !visible_[value.index], site, "defines a value twice");
    require(function_[value].region == region, site, "defines a value that belongs to another region");
    visible_[value.index] = true;
    scope_.push_back(value);
  }

  void check_region(RegionId id, const Site* owner, const Types& arguments, const Types& yields) {
    require(id.index < function_.regions.size() && !entered_[id.index], owner, "needs a region of its own");
    entered_[id.index] = true;
    const Region& region = function_[id];
    const std::size_t outer_scope = scope_.size();

    Types types;
    for (const Value argument : region.arguments) {
      define(argument, id, owner);
      types.push_back(function_.type(argument));
    }
    require(types == arguments, owner, "the region has the wrong arguments");
    for (const OpId op : region.ops) check_op(function_[op], id, owner);
    types.clear();
    for (const Value value : region.yields) types.push_back(use(value, owner));
    require(types == yields, owner, "the region yields the wrong types");

    for (; scope_.size() > outer_scope; scope_.pop_back()) visible_[scope_.back().index] = false;
  }

  void check_op(const Op& op, RegionId region, const Site* owner) {
    Site site{op, {}, {}};
    for (const Value result : op.results()) site.results.push_back(function_.type(result));
    for (const Value operand : function_.operands(op)) site.operands.push_back(use(operand, &site));

    const OpInfo& about = info(op.code);
    const bool has_regions = about.effect == Effect::controls && op.code != Opcode::exit;
    require(op.owned_regions().size() == (op.code == Opcode::if_ ? 2U
                                          : has_regions          ? 1U
                                                                 : 0U),
            &site, "wrong number of regions");
    if (about.is(OpInfo::elementwise)) {
      check_elementwise(site);
    } else if (about.is(OpInfo::memory)) {
      check_memory(site);
    } else if (about.effect == Effect::controls) {
      check_control(site, owner);
    } else {
      check_other(site);
    }
    for (const Value result : op.results()) define(result, region, &site);
  }

  void check_elementwise(const Site& site) const {
    const OpInfo& about = info(site.op.code);
    require_counts(site, about.operand_count, 1);
    const Type type = site.operands[0];
    require(admits(about.domain, type.scalar), &site, "the op is not defined on this type");
    require_signature(site, Types(about.operand_count, type),
                      {about.is(OpInfo::compares) ? type.with(Scalar::u1) : type});
  }

  void check_combiner(const Site& site, Scalar type) const {
    const bool exchanges = site.op.code == Opcode::atomic && is_exchange(site.op.combiner);
    require((is_combiner(site.op.combiner) || exchanges) && admits(info(site.op.combiner).domain, type), &site,
            "cannot combine this type with that op");
  }

  void check_memory(const Site& site) const {
    const Op& op = site.op;
    require(op.memory.index < function_.memories.size(), &site, "names a memory that does not exist");
    const Memory& memory = function_[op.memory];
    const bool is_argument = memory.space == Space::argument;
    require(!is_argument || memory.slot < function_.slot_count, &site, "the memory lies past the last slot");
    require(is_argument || memory.layout.is_static(), &site, "only an argument's layout may be dynamic");
    if (info(op.code).is(OpInfo::combiner)) check_combiner(site, memory.scalar);

    if (op.code == Opcode::address_of) {
      require(is_argument, &site, "only an argument has an address");
      require_counts(site, memory.layout.axes.size(), 1);
      return require(site.results[0] == Scalar::u64, &site, "an address is a u64");
    }

    if (op.code == Opcode::tile_load || op.code == Opcode::tile_store) return check_tile_access(site, memory);
    if (op.code == Opcode::copy_async) {
      require_counts(site, 3, 0);
      require(memory.space == Space::shared && function_.constant(function_.operand(op, 0)), &site,
              "copies a constant number of bytes to shared memory");
      return require(site.operands[1] == Scalar::u64 && is_index(site.operands[2]), &site,
                     "needs an address and an offset");
    }
    if (op.code == Opcode::prefetch) return require_counts(site, 1, 0);
    if (op.code == Opcode::stream_lanes) {
      require_counts(site, 2, 0);
      return require(site.operands[0].scalar == memory.scalar && is_index(site.operands[1]), &site,
                     "needs the memory's scalars and one offset");
    }

    const bool has_mask = op.code == Opcode::load_lanes || op.code == Opcode::store_lanes;
    const bool writes = info(op.code).effect != Effect::reads;
    const bool has_result = !writes || op.code == Opcode::atomic;
    const std::size_t axes = memory.layout.axes.size();
    const std::size_t leading = (writes ? info(op.combiner).operand_count - 1 : 0) + (has_mask ? 1 : 0);
    require(axes == 1 || (!has_mask && op.immediate == 0), &site, "needs a flat memory");
    require_counts(site, leading + axes, has_result ? 1 : 0);

    const Type data = has_mask ? site.operands[leading - 1].with(memory.scalar) : memory.cell();
    for (const Type value : std::span(site.operands).first(leading - (has_mask ? 1 : 0))) {
      require(value == data, &site, "the value does not suit the memory");
    }
    require(!has_result || site.results[0] == data, &site, "the result does not suit the memory");
    require(!has_mask || site.operands[leading - 1].scalar == Scalar::u1, &site, "the mask must be u1");
    for (const Type index : std::span(site.operands).subspan(leading)) {
      require(is_integer(index.scalar), &site, "subscripts must be integers");
      require(index.lanes == 1 || index.lanes == data.lanes, &site, "the subscript has the wrong number of lanes");
    }
  }

  void check_tile_access(const Site& site, const Memory& memory) const {
    const std::size_t stored = site.op.code == Opcode::tile_store ? 1 : 0;
    require_counts(site, stored + 2 + memory.layout.axes.size(), 1 - stored);
    const Type tile = stored > 0 ? site.operands[0] : site.results[0];
    require(tile.tile && (stored > 0 || tile.scalar == memory.scalar), &site, "needs a tile of the memory's scalars");
    require(is_index(site.operands[stored]) && site.operands[stored + 1] == Scalar::u1 &&
                function_.constant(function_.operand(site.op, stored)) &&
                function_.constant(function_.operand(site.op, stored + 1)),
            &site, "needs a stride and a u1, both constant");
  }

  void check_tile_multiply(const Site& site) const {
    require_counts(site, 3, 1);
    const Type sum = site.results[0];
    const Scalar input = site.operands[0].scalar;
    const std::uint8_t depth = site.operands[0].tile.columns;
    require_signature(
        site,
        {{input, Tile{Tile::Role::left, sum.tile.rows, depth}},
         {input, Tile{Tile::Role::right, depth, sum.tile.columns}},
         sum},
        {{is_float(input) ? Scalar::f32 : Scalar::i32, {Tile::Role::sum, sum.tile.rows, sum.tile.columns}}});
  }

  /// The mask of its members may follow.
  void require_subgroup_signature(const Site& site, Types operands, const Types& results) const {
    if (site.operands.size() > operands.size()) operands.emplace_back(Scalar::u32);
    require_signature(site, operands, results);
  }

  void check_control(const Site& site, const Site* owner) {
    const Op& op = site.op;
    const Types& operands = site.operands;
    if (op.code == Opcode::if_) {
      require_signature(site, {Scalar::u1}, site.results);
      for (const RegionId region : op.regions) check_region(region, &site, {}, site.results);
    } else if (op.code == Opcode::for_) {
      require(operands.size() >= 2 && is_index(operands[0]) && operands[0] == operands[1], &site,
              "the bounds must be signed integers of one type");
      require_signature(site, operands, Types(operands.begin() + 2, operands.end()));
      check_region(op.regions[0], &site, Types(operands.begin() + 1, operands.end()), site.results);
    } else if (op.code == Opcode::while_) {
      check_region(op.regions[0], &site, operands, operands);
    } else if (op.code == Opcode::exit) {
      require(owner != nullptr && owner->op.is_loop(), &site, "must stand directly in a `for` or `while`");
      Types expected = owner->results;  // NOLINT(clang-analyzer-core.NonNullParamChecker): `require` throws.
      expected.insert(expected.begin(), Scalar::u1);
      require_signature(site, expected, {});
    } else if (op.code == Opcode::routine) {
      require(owner == nullptr && routines_.at(op.immediate) == &op, &site, "needs the top level and its own number");
      require_signature(site, {}, {});
      const Region& body = function_[op.regions[0]];
      std::vector<bool> outside = std::exchange(visible_, std::vector<bool>(visible_.size()));
      check_region(op.regions[0], &site, types_of(function_, body.arguments), types_of(function_, body.yields));
      visible_ = std::move(outside);
    } else {
      require(owner == nullptr, &site, "must stand at the top level");
      const Type index = !operands.empty() && operands[0] == Scalar::i64 ? Scalar::i64 : Scalar::i32;
      require_signature(site, Types(operands.size() / 2 * 2, index), {});
      check_region(op.regions[0], &site, Types(operands.size() / 2, index), {});
    }
  }

  void check_other(const Site& site) const {
    const Op& op = site.op;
    const Type operand = site.operands.empty() ? Type{} : site.operands[0];
    const Type result = site.results.empty() ? Type{} : site.results[0];
    switch (op.code) {
      case Opcode::select:
        require_signature(site, {result.with(Scalar::u1), result, result}, {result});
        break;
      case Opcode::bit_cast:
        require(bit_width(operand.scalar) == bit_width(result.scalar), &site, "the widths differ");
        [[fallthrough]];
      case Opcode::convert:
        require_signature(site, {result.with(operand.scalar)}, {result});
        break;
      case Opcode::splat:
        require_signature(site, {result.scalar}, {result});
        break;
      case Opcode::iota:
        require_counts(site, 0, 1);
        require(is_integer(result.scalar), &site, "the result must be an integer");
        break;
      case Opcode::shuffle:
        check_shuffle(site, operand);
        break;
      case Opcode::extract:
        require_signature(site, {operand}, {operand.scalar});
        require(op.immediate >= 0 && std::cmp_less(op.immediate, operand.lanes), &site, "no such lane");
        break;
      case Opcode::reduce:
        require_signature(site, {operand}, {operand.scalar});
        check_combiner(site, operand.scalar);
        break;
      case Opcode::mask_bits:
        require_signature(site, {operand.with(Scalar::u1)}, {Scalar::u64});
        require(operand.lanes <= bit_width(Scalar::u64), &site, "too many lanes");
        break;
      case Opcode::claim:
        require_signature(site, {Scalar::i64, Scalar::i64}, {Scalar::i64, Scalar::i64});
        break;
      case Opcode::global_thread:
      case Opcode::worker_index:
      case Opcode::thread_index:
      case Opcode::block_index:
      case Opcode::block_count:
      case Opcode::live_threads:
        require_signature(site, {}, {Scalar::i32});
        break;
      case Opcode::call: {
        require(routines_.contains(op.immediate), &site, "no such routine");
        const Region& callee = function_[routines_.at(op.immediate)->regions[0]];
        require_signature(site, types_of(function_, callee.arguments), types_of(function_, callee.yields));
        break;
      }
      case Opcode::external:
        require(static_cast<std::size_t>(op.immediate) < function_.externals.size(), &site, "no such external");
        require(std::ranges::none_of(site.operands, &Type::is_vector), &site, "the arguments must be scalars");
        break;
      case Opcode::together:
        require_counts(site, site.operands.size(), 0);
        break;
      case Opcode::barrier:
      case Opcode::fence:
      case Opcode::begin_copy:
      case Opcode::end_copy:
      case Opcode::commit_copies:
      case Opcode::wait_for_copies:
        require_signature(site, {}, {});
        break;
      case Opcode::subgroup_mask:
        require_signature(site, {}, {Scalar::u32});
        break;
      case Opcode::subgroup_wait:
        require_subgroup_signature(site, {}, {});
        break;
      case Opcode::subgroup_shuffle:
        require_subgroup_signature(site, {operand.scalar, Scalar::i32}, {operand.scalar});
        break;
      case Opcode::subgroup_ballot:
        require_subgroup_signature(site, {Scalar::u1}, {Scalar::u64});
        break;
      case Opcode::tile_fill:
        require_signature(site, {result.scalar}, {result});
        require(static_cast<bool>(result.tile), &site, "the result must be a tile");
        break;
      case Opcode::tile_multiply:
        check_tile_multiply(site);
        break;
      case Opcode::subgroup_xor:
        require_signature(site, {operand.scalar}, {operand.scalar});
        break;
      default:
        require(false, &site, "a leaf belongs to no region");
    }
  }

  void check_shuffle(const Site& site, Type operand) const {
    require(static_cast<std::size_t>(site.op.immediate) < function_.patterns.size(), &site, "no such pattern");
    const std::vector<int>& pattern = function_.patterns[site.op.immediate];
    require_signature(site, {operand, operand}, {Type(operand.scalar, static_cast<int>(pattern.size()))});
    require(std::ranges::all_of(pattern, [&](int lane) { return lane >= -1 && lane < 2 * operand.lanes; }), &site,
            "no such lane");
  }

  const Function& function_;
  std::map<std::int64_t, const Op*> routines_;
  std::vector<bool> visible_;
  std::vector<bool> entered_;
  Values scope_;
};

}  // namespace

void verify(const Function& function) { Verifier(function).run(); }

}  // namespace raddle::ir
