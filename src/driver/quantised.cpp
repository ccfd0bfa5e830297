#include "raddle/driver/quantised.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/components.h"
#include "driver/quantised_part.h"
#include "lang/notation.h"
#include "lib/statements.h"
#include "passes/lower_quantised.h"
#include "raddle/driver/sparse.h"

namespace raddle {
namespace {

using driver::QuantisedPart;
using lang::Expr;
using lib::int32;
using namespace lang::notation;

[[noreturn]] void reject(const std::string& message) { lang::fail(ErrorKind::argument, message); }

View view_of(std::vector<QuantisedPart::Component> components, const Shape& shape,
             std::span<const std::int64_t> origins) {
  const auto& [words, packing, member, cells] = components.front();
  View::State state{.device = words.device(), .element = {packing.members()[member].type.compute, shape}};
  for (std::size_t axis = 0; axis < cells.size(); ++axis) {
    const std::int64_t extent = words.layout().axes[axis].extent();
    const auto fits = [&](std::int64_t origin) {
      return origin >= -INT32_MAX && origin <= INT32_MAX - (extent * cells[axis]);
    };
    if (extent > INT32_MAX / cells[axis] || !fits(origins[axis]) || !fits(words.layout().axes[axis].origin)) {
      reject("the indices of a quantised field must fit in an i32");
    }
    state.layout.axes.push_back({origins[axis], {{extent * cells[axis], 0}}});
  }
  add_component_axis(state.layout, shape);
  state.quantised = std::make_shared<const QuantisedPart>(std::move(components));
  return View(std::make_shared<const View::State>(std::move(state)));
}

void check_words(const View& words, const Packing& packing) {
  if (!words.device() || words.state().quantised) reject("words must be a dense or sparse field of a device");
  if (words.element_type() == ValueType{packing.word()}) return;
  reject(fmt::format("the words must be {}, not {}", name(packing.word()), to_string(words.element_type())));
}

/// What `passes::QuantisedFields::word_loop` is captured from. It has no components.
View word_loop_mark(const View& field) {
  View::State mark{.device = field.device(), .element = {Scalar::u1}};
  mark.quantised = std::make_shared<const QuantisedPart>(std::vector<QuantisedPart::Component>{});
  return View(std::make_shared<const View::State>(std::move(mark)));
}

std::vector<lang::Range> ranges_of(std::span<const std::int64_t> extents, std::span<const std::int64_t> origins) {
  std::vector<lang::Range> ranges;
  for (const std::int64_t extent : extents) {
    const std::int64_t origin = origins.empty() ? 0 : origins[ranges.size()];
    ranges.push_back({int32(origin), int32(origin + extent)});
  }
  return ranges;
}

}  // namespace

std::vector<View> packed_members(const View& words, const Packing& packing) {
  check_words(words, packing);
  std::vector<View> members(packing.members().size());
  for (int member = 0; member < std::ssize(members); ++member) {
    members[member] =
        view_of({{words, packing, member, std::vector<std::int64_t>(words.rank(), 1)}}, {}, words.origins());
  }
  return members;
}

View packed_array(const View& words, const Quantised& type, std::span<const std::int64_t> cells,
                  std::span<const std::int64_t> origins) {
  Packing packing(std::max(bit_width(words.element_type().scalar), 8));
  check_words(words, packing);
  packing.add(type);
  if (std::ssize(cells) != words.rank() || (!origins.empty() && origins.size() != cells.size())) {
    reject(fmt::format("words of rank {} need a number of cells, and perhaps an offset, for each axis", words.rank()));
  }
  std::int64_t room = bit_width(packing.word()) / packing.used_bits();
  for (const std::int64_t count : cells) room = count < 1 ? 0 : room / count;
  if (room == 0) {
    reject(fmt::format("({}) cells of {} bits do not fit in a word of {}", fmt::join(cells, ", "), packing.used_bits(),
                       bit_width(packing.word())));
  }
  const std::vector<std::int64_t> zeros(cells.size());
  return view_of({{words, packing, 0, {cells.begin(), cells.end()}}}, {}, origins.empty() ? std::span(zeros) : origins);
}

View driver::quantised_component(const View& field, int number) {
  return view_of({field.state().quantised->components[number]}, {}, field.origins());
}

View driver::join_quantised(std::span<const View> components, const Shape& shape) {
  std::vector<QuantisedPart::Component> all;
  for (const View& component : components) {
    if (!component.state().quantised) reject("if one component of a field is quantised, all must be");
    all.push_back(component.state().quantised->components.front());
  }
  return view_of(std::move(all), shape, components.front().origins());
}

// A parallel loop gives each word to one iteration, which can then write it without atomics.
std::vector<Expr> driver::begin_for_quantised(const View& field, const lang::LoopConfig& config) {
  const auto& [words, packing, member, cells] = field.state().quantised->components.front();
  const std::vector<std::int64_t> origins = field.origins();
  if (config.serial || !lang::can_be_parallel()) {
    const std::vector<Expr> indices = lang::begin_for(ranges_of(field.extents(), origins), config);
    if (!words.is_sparse()) return indices;
    std::vector<Expr> word = indices;
    for (std::size_t axis = 0; axis < word.size(); ++axis) word[axis] = (word[axis] - origins[axis]) / cells[axis];
    lib::when(~SparseLevel(words).is_active(word), lang::continue_loop);
    return indices;
  }
  std::vector<Expr> indices = words.is_sparse() ? SparseLevel(words).begin_for({}, config)
                                                : lang::begin_for(ranges_of(words.extents(), {}), config);
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (cells[axis] > 1) {
      indices[axis] = (indices[axis] * cells[axis]) + lang::begin_for(ranges_of({&cells[axis], 1}, {})).front();
      lang::Context::current().frames.back().continues_nest = true;
    }
    indices[axis] = indices[axis] + origins[axis];
  }
  if (lang::Context::current().frames.back().kind == lang::Frame::Kind::loop) {
    Trace::current().capture(word_loop_mark(field)).at({}).store(lang::boolean(true));
  }
  return indices;
}

lang::ArrayRef driver::QuantisedCaptures::add(const View& view, lang::Context& context) {
  const QuantisedPart& part = *view.state().quantised;
  for (const auto& [known, reference] : views_) {
    const QuantisedPart& other = *known.state().quantised;
    if (&other == &part || (other.components.empty() && part.components.empty())) return reference;
  }
  const lang::ArrayRef reference = context.add_stand_in(view.element_type(), view.layout());
  if (part.components.empty()) fields_.word_loop = reference.memory();
  for (const auto& [words, packing, member, cells] : part.components) {
    fields_.components[reference.memory().index].push_back(
        {Trace::current().capture(words).memory(), words.is_sparse(), packing, member, cells});
  }
  return views_.emplace_back(view, reference).second;
}

std::optional<ir::LocationId> driver::QuantisedCaptures::lower(lang::Context& context) const {
  if (views_.empty()) return std::nullopt;
  ir::Function& kernel = context.builder.function();
  const auto first = std::ranges::find_if(kernel.ops, [&](const ir::Op& op) { return fields_.find(op) != nullptr; });
  const auto location = first != kernel.ops.end() ? std::optional(first->location) : std::nullopt;
  kernel = passes::lower_quantised(kernel, fields_);
  return location;
}

}  // namespace raddle
