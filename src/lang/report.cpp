#include "raddle/lang/report.h"

#include <fmt/core.h>

#include "lang/context.h"

namespace raddle::lang {
namespace {

using enum Opcode;

/// Registers the message, and returns the words of its record.
ir::Values make_record(Context& context, ErrorKind kind, std::span<const Piece> pieces) {
  ir::Builder& out = context.builder;
  Reports& reports = context.open_log();
  const ir::Value first = out.param(Scalar::u64, reports.first_number_slot);
  ir::Values words{out.apply(add, first, std::ssize(reports.messages))};
  Message message{.kind = kind, .locations = out.function().locations->chain(out.location)};
  for (const Piece& piece : pieces) {
    message.parts.push_back({piece.text, std::nullopt, piece.format});
    if (!piece.value) continue;
    message.parts.back().type = piece.value->type();
    const Scalar type = piece.value->scalar();
    for (const ir::Value component : piece.value->components()) {
      const ir::Value bits = is_float(type) ? out.bit_cast(component, as_unsigned(type)) : component;
      words.push_back(out.convert(bits, Scalar::u64));
    }
  }
  try {
    static_cast<void>(message.render(std::vector<Bits>(message.word_count())));
  } catch (const Error& error) {
    fail(error.kind(), error.message());
  }
  reports.messages.push_back(std::move(message));
  return words;
}

void write_record(Context& context, ir::Value position, const ir::Values& words) {
  for (std::int64_t k = 0; k < std::ssize(words); ++k) {
    const ir::Value at = context.builder.apply(add, position, k);
    context.builder.store(context.open_log().log, {&at, 1}, words[k]);
  }
}

ir::Value update_header(Context& context, Opcode combiner, std::int64_t position, std::int64_t value) {
  ir::Builder& out = context.builder;
  const Reports& reports = context.open_log();
  const ir::Value at = out.integer(Scalar::i32, reports.in_header(position));
  return out.atomic(combiner, reports.header, {&at, 1}, out.integer(out.function()[reports.header].scalar, value));
}

}  // namespace

void print(std::span<const Piece> pieces) {
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  const ir::Values words = make_record(context, ErrorKind::assertion, pieces);
  const ir::Value start = update_header(context, add, Log::printed, std::ssize(words));
  // A count of 32 bits must not wrap.
  if (out.type(start) == Scalar::u32) {
    out.if_(out.apply(lt, {out.integer(Scalar::u32, Log::size), start}),
            [&] { update_header(context, min, Log::printed, Log::size); });
  }
  // The record that straddles the end leaves its number, so that the reader knows where the whole ones stop.
  const auto write_if_room = [&](const ir::Values& some) {
    out.if_(out.apply(le, start, Log::size - Log::prints - std::ssize(some)),
            [&] { write_record(context, out.apply(add, out.convert(start, Scalar::i32), Log::prints), some); });
  };
  write_if_room({words.front()});
  if (words.size() > 1) write_if_room(words);
}

void check(const Expr& condition, ErrorKind kind, std::span<const Piece> message) {
  Context& context = Context::current();
  ir::Builder& out = context.builder;
  const ir::Value fails = Context::unwrap(logical_not(condition));
  out.if_(fails, [&] {
    const ir::Values words = make_record(context, kind, message);
    if (std::ssize(words) > Log::prints - Log::failure) {
      fail(ErrorKind::syntax,
           fmt::format("a failure's message holds at most {} values", Log::prints - Log::failure - 1));
    }
    out.if_(out.apply(eq, update_header(context, bit_or, Log::failed, 1), 0),
            [&] { write_record(context, out.integer(Scalar::i32, Log::failure), words); });
  });
}

bool is_debugging() { return Context::current().settings.debug; }

void warn(const std::string& message) {
  const Context& context = Context::current();
  if (!context.settings.on_warning) return;
  context.settings.on_warning(message, context.builder.function().locations->chain(context.builder.location));
}

}  // namespace raddle::lang
