// Loads, stores and atomics.
#include <algorithm>
#include <bit>

#include "codegen/spirv/memories.h"
#include "passes/gpu/merge_accesses.h"

namespace raddle::codegen::spirv {
namespace {

using enum spv::Op;

class Access {
 public:
  Access(Emission& out, Memories& memories, const ir::Op& op)
      : out_(out),
        memories_(memories),
        op_(op),
        memory_(out.source[op.memory]),
        scalar_(memory_.scalar),
        size_(byte_size(scalar_)) {}

  Ids load(int lanes) {
    Ids values;
    while (std::ssize(values) < lanes) {
      const int first = static_cast<int>(values.size());
      if (const std::optional<Element> words = words_at(first, lanes)) {
        unpack(read(*words, first), *words, values);
      } else {
        values.push_back(load_scalar(first));
      }
    }
    return values;
  }

  void store(const Ids& values) {
    for (int first = 0; first < std::ssize(values);) {
      if (const std::optional<Element> words = words_at(first, static_cast<int>(values.size()))) {
        write(pack(std::span(values).subspan(first, words->bytes() / size_), *words), *words, first);
        first += words->bytes() / size_;
      } else {
        store_scalar(values[first], first);
        ++first;
      }
    }
  }

  Id atomic() {
    if (size_ < 4 || !op_.relaxed) out_.unexpected(op_);
    const spv::Scope scope = op_.relaxed == Scope::device ? spv::Scope::Device : spv::Scope::Workgroup;
    const Id relaxed = out_.word(spv::MemorySemanticsMask::MaskNone);
    Words operands{memories_.pointer(op_, memories_.element(op_.memory)), out_.word(scope), relaxed};
    if (op_.combiner == Opcode::replace_if) operands.emplace_back(relaxed);
    if (op_.combiner != Opcode::keep) operands = joined(operands, out_.lanes(out_.source.data(op_)));
    return out_.emit(is_float(scalar_) ? float_atomic() : integer_atomic(), scalar_, operands);
  }

 private:
  spv::Op float_atomic() {
    if (op_.combiner != Opcode::add) out_.unexpected(op_);
    out_.module.require(size_ == 4 ? spv::Capability::AtomicFloat32AddEXT : spv::Capability::AtomicFloat64AddEXT,
                        "SPV_EXT_shader_atomic_float_add");
    return OpAtomicFAddEXT;
  }

  spv::Op integer_atomic() {
    if (size_ == 8) out_.module.require(spv::Capability::Int64Atomics);
    const bool is_signed = is_signed_integer(scalar_);
    // clang-format off
    switch (op_.combiner) {
      case Opcode::add:        return OpAtomicIAdd;
      case Opcode::min:        return is_signed ? OpAtomicSMin : OpAtomicUMin;
      case Opcode::max:        return is_signed ? OpAtomicSMax : OpAtomicUMax;
      case Opcode::bit_and:    return OpAtomicAnd;
      case Opcode::bit_or:     return OpAtomicOr;
      case Opcode::bit_xor:    return OpAtomicXor;
      case Opcode::keep:       return OpAtomicLoad;
      case Opcode::replace:    return OpAtomicExchange;
      case Opcode::replace_if: return OpAtomicCompareExchange;
      default:                 out_.unexpected(op_);
    }
    // clang-format on
  }

  Id read(Element element, int lane) {
    const Id type = memory_.space == ir::Space::local ? out_.type(memory_.cell()) : memories_.type(element);
    return out_.emit(OpLoad, type,
                     joined({memories_.pointer(op_, element, lane)}, memories_.access_operands(op_, element.bytes())));
  }

  void write(Id value, Element element, int lane) {
    out_.code.add(OpStore, joined({memories_.pointer(op_, element, lane), value},
                                  memories_.access_operands(op_, element.bytes())));
  }

  [[nodiscard]] bool is_stored_as_held() const { return size_ >= 4 || memory_.space == ir::Space::local; }

  Id load_scalar(int lane) {
    const Element element = memories_.element(op_.memory);
    Id stored = read(element, lane);
    if (is_stored_as_held()) return stored;
    if (element.scalar == Scalar::f16) stored = out_.emit(OpBitcast, out_.exact_type(Scalar::u16), {stored});
    return from_word(out_, out_.emit(OpUConvert, Scalar::u32, {stored}), Scalar::u32, scalar_);
  }

  void store_scalar(Id value, int lane) {
    const Element element = memories_.element(op_.memory);
    if (!is_stored_as_held()) {
      const Id word = to_word(out_, value, scalar_, Scalar::u32);
      value = out_.emit(OpUConvert, out_.exact_type(as_unsigned(scalar_)), {word});
      if (element.scalar == Scalar::f16) value = out_.emit(OpBitcast, memories_.type(element), {value});
    }
    write(value, element, lane);
  }

  /// The widest aligned access that starts at this lane, if it holds several.
  [[nodiscard]] std::optional<Element> words_at(int lane, int lanes) const {
    if (lane + 1 == lanes || !memories_.has_views(op_.memory)) return std::nullopt;
    const int left = static_cast<int>(std::bit_floor<unsigned>((lanes - lane) * size_));
    const int bytes = std::min(left, passes::known_alignment(out_.source, op_, lane));
    const Scalar word = size_ == 8 ? Scalar::u64 : Scalar::u32;
    return bytes > size_ && bytes >= 4 ? std::optional(Element{word, bytes / byte_size(word)}) : std::nullopt;
  }

  void unpack(Id loaded, Element words, Ids& values) {
    for (int k = 0; k < words.count; ++k) {
      const Id word = words.count > 1 ? out_.emit(OpCompositeExtract, words.scalar, {loaded, k}) : loaded;
      const std::size_t first = values.size();
      for (int bit = 0; bit < bit_width(words.scalar); bit += 8 * size_) {
        const Id low = bit > 0 ? out_.emit(OpShiftRightLogical, words.scalar, {word, out_.word(bit)}) : word;
        values.push_back(from_word(out_, low, words.scalar, scalar_));
      }
      if (scalar_ != Scalar::u1) memories_.loaded_words[{values.begin() + first, values.end()}] = word;
    }
  }

  Id pack_word(const Ids& values, Scalar type) {
    if (const auto found = memories_.loaded_words.find(values); found != memories_.loaded_words.end())
      return found->second;
    Id word = to_word(out_, values[0], scalar_, type);
    for (std::size_t lane = 1; lane < values.size(); ++lane) {
      const Id bits = to_word(out_, values[lane], scalar_, type);
      word = out_.emit(OpBitwiseOr, type,
                       {word, out_.emit(OpShiftLeftLogical, type, {bits, out_.word(lane * 8 * size_)})});
    }
    return word;
  }

  Id pack(std::span<const Id> values, Element words) {
    const int per_word = byte_size(words.scalar) / size_;
    Words packed;
    for (auto first = values.begin(); first != values.end(); first += per_word) {
      packed.emplace_back(pack_word({first, first + per_word}, words.scalar));
    }
    return words.count > 1 ? out_.emit(OpCompositeConstruct, memories_.type(words), packed) : packed[0].value;
  }

  Emission& out_;
  Memories& memories_;
  const ir::Op& op_;
  const ir::Memory& memory_;
  Scalar scalar_;
  int size_;
};

}  // namespace

void emit_access(Emission& emission, Memories& memories, const ir::Op& op) {
  const ir::Function& source = emission.source;
  if (op.code == Opcode::load_lanes || op.code == Opcode::store_lanes) {
    const bool is_whole = source.constant(source.data(op).back()) == 1;
    if (!is_whole || source.type(source.subscript(op).front()).is_vector()) emission.unexpected(op);
  }
  Access access(emission, memories, op);
  if (op.code == Opcode::atomic) return emission.define(op.result(), access.atomic());
  if (op.result_count > 0) return emission.define(op.result(), access.load(source.type(op.result()).lanes));
  access.store(emission.lanes(source.operand(op, 0)));
}

}  // namespace raddle::codegen::spirv
