#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/scanner.h"
#include "ir/text.h"
#include "ir/text_defaults.h"

namespace raddle::ir {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : in_(text), out_(function_) { out_.simplifies = false; }

  Function run() {
    in_.skip_blank_lines();
    in_.expect("function");
    function_.name = in_.peek() == '"' ? in_.quoted() : in_.word("a name");
    std::optional<std::uint32_t> slot_count;
    if (accept_setting("slots")) slot_count = in_.number<std::uint32_t>();
    function_.fast_math = !in_.accept("ieee");
    if (!block().empty()) in_.fail("a function yields nothing");
    in_.skip_blank_lines();
    if (in_.peek() != 0) in_.expect("\n");
    function_.slot_count = slot_count.value_or(implied_slot_count(function_));
    return std::move(function_);
  }

 private:
  struct Result {
    std::string_view name;
    std::optional<Type> type;
  };

  bool accept_setting(std::string_view key) {
    if (!in_.accept(key)) return false;
    in_.expect("=");
    return true;
  }

  template <class Item>
  void separated(std::string_view separator, const Item& item) {
    item();
    while (in_.accept(separator)) item();
  }

  Type type() {
    const std::string_view text = in_.word("a type");
    if (const auto* role = std::ranges::find(role_names, text); role != role_names.end()) {
      return tile_type(static_cast<Tile::Role>(role - role_names.begin()));
    }
    return plain_type(text);
  }

  Type plain_type(std::string_view text) {
    const std::size_t cross = text.find('x');
    const int lanes = cross == std::string_view::npos ? 1 : in_.to_number<std::uint16_t>(text.substr(cross + 1));
    for (int number = 0; number < scalar_count && lanes > 0; ++number) {
      if (const auto scalar = static_cast<Scalar>(number); name(scalar) == text.substr(0, cross))
        return {scalar, lanes};
    }
    in_.fail("unknown type `" + std::string(text) + '`');
  }

  Type tile_type(Tile::Role role) {
    Tile tile{role};
    in_.expect("<");
    for (std::uint8_t* extent : {&tile.rows, &tile.columns}) {
      *extent = in_.number<std::uint8_t>();
      in_.expect(",");
    }
    const Scalar scalar = plain_type(in_.word("a type")).scalar;
    in_.expect(">");
    return {scalar, tile};
  }

  Opcode opcode() {
    const std::string_view text = in_.word("an op");
    const std::optional<Opcode> code = find_opcode(text);
    if (!code) in_.fail("unknown op `" + std::string(text) + '`');
    if (code == Opcode::constant || code == Opcode::param) in_.fail("constants and params are written in place");
    return *code;
  }

  Value constant() {
    const std::string_view text = in_.literal();
    const bool is_truth = text == "true" || text == "false";
    const bool is_bits = text.starts_with("0x");
    const bool is_real = !is_bits && text.find_first_of(".en") != std::string_view::npos;
    const Type of = in_.accept(":") ? type() : is_truth ? Scalar::u1 : is_real ? Scalar::f32 : Scalar::i32;
    if (is_truth) return out_.integer(of, text == "true" ? 1 : 0);
    if (is_bits) return out_.constant(of, evaluate_bit_cast(of.scalar, in_.to_number<Bits>(text.substr(2), 16)));
    if (of.scalar == Scalar::f64) return out_.real(of, in_.to_number<double>(text));
    if (is_float(of.scalar)) return out_.real(of, in_.to_number<float>(text));
    const auto value = is_signed_integer(of.scalar) ? in_.to_number<std::int64_t>(text)
                                                    : static_cast<std::int64_t>(in_.to_number<Bits>(text));
    if (bits_from_integer(of.scalar, value) != static_cast<Bits>(value)) {
      in_.fail(std::string(text) + " does not fit in " + to_text(of));
    }
    return out_.integer(of, value);
  }

  Value value() {
    if (in_.accept("$")) {
      const auto slot = in_.number<std::uint32_t>();
      in_.expect(":");
      return out_.param(type().scalar, slot);
    }
    if (!in_.accept("%")) return constant();
    const std::string_view text = in_.word("a name");
    const auto found = values_.find(text);
    if (found == values_.end() || !out_.is_visible(found->second))
      in_.fail('%' + std::string(text) + " is not visible here");
    return found->second;
  }

  Values values() {
    Values list;
    separated(",", [&] { list.push_back(value()); });
    return list;
  }

  std::string_view new_name() {
    in_.expect("%");
    const std::string_view text = in_.word("a name");
    const auto found = values_.find(text);
    if (found != values_.end() && out_.is_visible(found->second))
      in_.fail('%' + std::string(text) + " is defined twice");
    return text;
  }

  std::int64_t size() { return in_.accept("?") ? dynamic : in_.number<std::int64_t>(); }

  Layout layout() {
    Layout layout;
    std::vector<std::optional<std::int64_t>> strides;
    in_.expect("[");
    if (in_.accept("]")) return layout;
    separated(",", [&] {
      Layout::Axis& axis = layout.axes.emplace_back();
      separated("*", [&] {
        axis.digits.push_back({.extent = size()});
        strides.push_back(in_.accept(":") ? std::optional(size()) : std::nullopt);
      });
      if (in_.accept("from")) axis.origin = in_.number<std::int64_t>();
    });
    in_.expect("]");
    const std::vector<std::int64_t> implied = implied_strides(layout);
    std::size_t number = 0;
    for (Layout::Axis& axis : layout.axes) {
      for (Layout::Digit& digit : axis.digits) {
        digit.stride = strides[number].value_or(implied[number]);
        ++number;
      }
    }
    return layout;
  }

  void declare_memory() {
    const std::string_view text = in_.word("a name");
    if (memories_.contains(text)) in_.fail('@' + std::string(text) + " is defined twice");
    in_.expect("=");
    const auto* space = std::ranges::find(space_names, in_.word("a space"));
    if (space == space_names.end()) in_.fail("expected argument, frame, local or shared");
    const Type cell = type();
    Memory memory{static_cast<Space>(space - space_names.begin()), cell.scalar, cell.tile, layout()};
    while (!in_.at_line_end()) memory_fact(memory);
    memories_[text] = out_.add_memory(std::move(memory));
  }

  void declare_external() {
    const auto* kind = std::ranges::find(external_kinds, in_.word("a kind of code"));
    if (kind == external_kinds.end()) in_.fail("expected address, llvm, assembly or intrinsic");
    function_.externals.push_back(
        {static_cast<External::Kind>(kind - external_kinds.begin()), in_.quoted(), in_.quoted(), in_.accept("pure")});
  }

  void memory_fact(Memory& memory) {
    if (accept_setting("slot")) {
      memory.slot = in_.number<std::uint32_t>();
    } else if (accept_setting("offset")) {
      memory.byte_offset = in_.number<std::int64_t>();
    } else if (accept_setting("group")) {
      memory.alias_group = in_.number<std::uint32_t>();
    } else if (accept_setting("align")) {
      memory.alignment = in_.number<int>();
    } else if (accept_setting("max_span")) {
      memory.max_span = in_.number<std::int64_t>();
    } else if (in_.accept("contiguous")) {
      memory.contiguous = true;
    } else if (in_.accept("compact")) {
      memory.compact = true;
    } else if (in_.accept("per_worker")) {
      memory.per_worker = true;
    } else if (in_.accept("stand_in")) {
      memory.stand_in = true;
    } else {
      in_.fail("unknown fact `" + std::string(in_.word("a fact")) + '`');
    }
  }

  /// Statements in braces. Returns what they yield.
  Values block() {
    Values yields;
    in_.expect("{");
    for (in_.skip_blank_lines(); in_.peek() != '}' && in_.peek() != 0 && yields.empty(); in_.skip_blank_lines()) {
      if (in_.accept("yield")) {
        yields = values();
      } else if (in_.accept("@")) {
        declare_memory();
      } else if (in_.accept("declare")) {
        declare_external();
      } else {
        statement();
      }
      if (!in_.at_line_end()) in_.expect("\n");
    }
    in_.expect("}");
    return yields;
  }

  void statement() {
    std::vector<Result> results;
    if (in_.peek() == '%') {
      separated(",", [&] { results.push_back({new_name(), in_.accept(":") ? std::optional(type()) : std::nullopt}); });
      in_.expect("=");
    }
    const Opcode code = opcode();
    Attributes attributes;
    Values operands;
    if (code == Opcode::if_) {
      operands = branches(attributes);
    } else if (code == Opcode::routine) {
      routine(attributes);
    } else if (info(code).effect == Effect::controls && code != Opcode::exit) {
      operands = loop(code, attributes);
    } else {
      operands = plain_operands(info(code), attributes);
    }

    const std::vector<Type> implied = implied_results(function_, code, operands, attributes);
    std::vector<Type> types;
    for (const Result& result : results) {
      if (!result.type && implied.size() != results.size()) in_.fail('%' + std::string(result.name) + " needs a type");
      types.push_back(result.type ? *result.type : implied[types.size()]);
    }
    // An op with effects may leave its results unnamed.
    if (results.empty() && code != Opcode::while_) types = implied;
    out_.location = location();
    const Op& op = out_.emit(code, types, operands, attributes);
    for (std::uint32_t number = 0; number < results.size(); ++number) values_[results[number].name] = op.result(number);
  }

  Values plain_operands(const OpInfo& about, Attributes& attributes) {
    if (about.is(OpInfo::combiner)) {
      in_.expect(".");
      attributes.combiner = opcode();
      if (in_.accept(".")) {
        const auto* scope = std::ranges::find(scope_names, in_.word("a scope"));
        if (scope == scope_names.end()) in_.fail("expected subgroup, block or device");
        attributes.relaxed = static_cast<Scope>(scope - scope_names.begin());
      }
    }
    if (about.is(OpInfo::memory)) return memory_operands(attributes);
    Values operands;
    if (!in_.at_line_end() && in_.peek() != 'a' && in_.peek() != '#')
      operands = values();  // Only `at` starts with an a.
    if (about.is(OpInfo::elementwise) && std::ssize(operands) != about.operand_count) {
      in_.fail('`' + std::string(about.name) + "` takes " + std::to_string(about.operand_count) + " operands");
    }
    if (about.is(OpInfo::pattern)) {
      attributes.immediate = std::ssize(function_.patterns);
      std::vector<int>& pattern = function_.patterns.emplace_back();
      in_.expect("[");
      separated(",", [&] { pattern.push_back(in_.number<int>()); });
      in_.expect("]");
    } else if (about.is(OpInfo::immediate) && in_.accept("#")) {
      attributes.immediate = in_.number<std::int64_t>();
    }
    return operands;
  }

  Values memory_operands(Attributes& attributes) {
    in_.expect("@");
    const std::string_view text = in_.word("a name");
    const auto found = memories_.find(text);
    if (found == memories_.end()) in_.fail('@' + std::string(text) + " is not defined");
    attributes.memory = found->second;
    in_.expect("[");
    const Values subscript = in_.peek() == ']' ? Values{} : values();
    in_.expect("]");
    if (in_.accept("+") || in_.peek() == '-') attributes.immediate = in_.number<std::int64_t>();
    Values operands = in_.accept(",") ? values() : Values{};
    operands.insert(operands.end(), subscript.begin(), subscript.end());
    return operands;
  }

  Values branches(Attributes& attributes) {
    const Value condition = value();
    out_.open_region();
    attributes.regions[0] = out_.close_region(block());
    out_.open_region();
    attributes.regions[1] = out_.close_region(in_.accept("else") ? block() : Values{});
    return {condition};
  }

  void routine(Attributes& attributes) {
    in_.expect("#");
    attributes.immediate = in_.number<std::int64_t>();
    out_.open_region();
    const auto parameter = [&] {
      const std::string_view text = new_name();
      in_.expect(":");
      values_[text] = out_.add_argument(type());
    };
    if (in_.peek() == '%') separated(",", parameter);
    attributes.regions[0] = out_.close_region(block());
  }

  Values loop(Opcode code, Attributes& attributes) {
    std::vector<std::string_view> names;
    Values operands;
    const auto range = [&] {
      names.push_back(new_name());
      for (const std::string_view keyword : {"in", "to"}) {
        in_.expect(keyword);
        operands.push_back(value());
      }
    };
    if (code == Opcode::for_) range();
    if (code == Opcode::parallel && in_.peek() == '%') separated(",", range);
    const std::size_t indices = names.size();
    if (code == Opcode::parallel) {
      LoopHints hints;
      if (accept_setting("block_size")) hints.block_size = in_.number<std::int32_t>();
      if (accept_setting("max_threads")) hints.max_threads = in_.number<std::int32_t>();
      if (accept_setting("lanes")) hints.lanes = in_.number<std::int32_t>();
      if (accept_setting("concurrent")) hints.concurrent = in_.number<std::int32_t>() != 0;
      if (accept_setting("cooperative")) hints.cooperative = in_.number<std::int32_t>() != 0;
      if (accept_setting("isolated")) hints.isolated = in_.number<std::int32_t>() != 0;
      attributes.immediate = hints.pack();
      const LoopHints kept = LoopHints::unpack(attributes.immediate);
      if (kept.block_size != hints.block_size || kept.lanes != hints.lanes || hints.max_threads < 0) {
        in_.fail("a hint is out of range");
      }
    } else if (in_.accept("with")) {
      separated(",", [&] {
        names.push_back(new_name());
        in_.expect("=");
        operands.push_back(value());
      });
    }

    out_.open_region();
    for (std::size_t number = 0; number < names.size(); ++number) {
      values_[names[number]] = number < indices ? out_.add_index(operands[2 * number], operands[(2 * number) + 1])
                                                : out_.add_argument(out_.type(operands[indices + number]));
    }
    attributes.regions[0] = out_.close_region(block());
    return operands;
  }

  LocationId location() {
    std::vector<Locations::Entry> chain;
    while (in_.accept("at")) {
      Locations::Entry& entry = chain.emplace_back(Locations::Entry{.file = function_.locations->intern(in_.quoted())});
      in_.expect(":");
      entry.line = in_.number<int>();
      in_.expect(":");
      entry.column = in_.number<int>();
    }
    LocationId innermost;
    for (Locations::Entry& entry : std::views::reverse(chain)) {
      entry.caller = innermost;
      innermost = function_.locations->add(entry);
    }
    return innermost;
  }

  Scanner in_;
  Function function_;
  Builder out_;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_map<std::string_view, MemoryId> memories_;
};

}  // namespace

Function from_text(std::string_view text) { return Parser(text).run(); }

}  // namespace raddle::ir
