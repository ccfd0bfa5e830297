// The IR has no jumps, so break, continue and early return are removed here, as they are traced.
//
// A jump sets a flag that belongs to its target. Whatever follows must then be skipped. Directly in a loop that the
// jump leaves, that is an `exit` on the flag. Anywhere else we open a guard, `if not flag`, which stays open until the
// enclosing frame ends. When a frame ends, the jumps that pass beyond it are treated the same way in its parent.
// Flags are ordinary locals: promoting them to SSA folds away the guards that follow an unconditional jump.
#include "raddle/lang/control.h"

#include <algorithm>
#include <utility>

#include "lang/context.h"

namespace raddle::lang {
namespace {

using Kind = Frame::Kind;

void remember(std::vector<Jump>& jumps, const Jump& jump) {
  if (std::ranges::find(jumps, jump) == jumps.end()) jumps.push_back(jump);
}

ir::Value any_taken(ir::Builder& out, const std::vector<Jump>& jumps) {
  ir::Value taken = out.boolean(false);
  for (const Jump& jump : jumps) taken = out.apply(Opcode::bit_or, {taken, out.load(jump.flag, {})});
  return taken;
}

int top(const Context& context) { return static_cast<int>(context.frames.size()) - 1; }

/// If we stand directly in a loop, exits it for the jumps that leave it. Returns the others.
std::vector<Jump> exit_for(Context& context, const std::vector<Jump>& jumps) {
  int owner = top(context);
  while (owner > 0 && context.frames[owner].kind == Kind::block) --owner;
  if (context.frames[owner].kind != Kind::loop) return jumps;

  std::vector<Jump> leaving;
  std::vector<Jump> staying;
  for (const Jump& jump : jumps) {
    const bool leaves = jump.target < owner || (jump.target == owner && !jump.ends_turn_only);
    (leaves ? leaving : staying).push_back(jump);
    if (leaves) remember(context.frames[owner].jumps, jump);
  }
  context.builder.exit(any_taken(context.builder, leaving), {});
  return staying;
}

/// Skips the rest of the innermost frame if one of the jumps was taken.
void skip_rest(Context& context, const std::vector<Jump>& jumps) {
  const std::vector<Jump> staying = exit_for(context, jumps);
  if (staying.empty()) return;
  for (const Jump& jump : staying) remember(context.frames.back().jumps, jump);
  const ir::Value alive = context.builder.apply(Opcode::bit_not, {any_taken(context.builder, staying)});
  context.open({.kind = Kind::guard, .operands = {alive}});
}

/// Ends the innermost frame's region, and emits the op that holds it.
void emit_op(Context& context, const Frame& frame) {
  ir::Builder& out = context.builder;
  ir::Attributes attributes{.regions = {out.close_region()}};
  Opcode code = Opcode::if_;
  if (frame.kind == Kind::parallel) {
    code = Opcode::parallel;
    attributes.immediate = frame.hints.pack();
  } else if (frame.kind == Kind::loop) {
    code = frame.operands.empty() ? Opcode::while_ : Opcode::for_;
  } else if (frame.kind == Kind::else_branch) {
    attributes.regions = {frame.then_region, attributes.regions[0]};
  } else {
    out.open_region();
    attributes.regions[1] = out.close_region();
  }
  const ir::LocationId here = std::exchange(out.location, frame.location);
  out.emit(code, {}, frame.operands, attributes);
  out.location = here;
}

/// Closes the guards of the innermost frame that the user opened, and returns that frame.
Frame& close_guards(Context& context, std::initializer_list<Kind> expected) {
  std::vector<Jump> jumps;
  while (context.frames.back().kind == Kind::guard) {
    emit_op(context, context.frames.back());
    for (const Jump& jump : context.frames.back().jumps) remember(jumps, jump);
    context.frames.pop_back();
  }
  Frame& frame = context.frames.back();
  if (top(context) == 0 || std::ranges::find(expected, frame.kind) == expected.end()) {
    fail(ErrorKind::syntax, "this does not match the `if`, loop or block that was begun last");
  }
  for (const Jump& jump : exit_for(context, jumps)) remember(frame.jumps, jump);
  return frame;
}

void close_frame(Context& context, std::initializer_list<Kind> expected) {
  Frame& frame = close_guards(context, expected);
  if (frame.kind != Kind::block) emit_op(context, frame);
  std::vector<Jump> jumps = std::move(frame.jumps);
  context.frames.pop_back();
  std::erase_if(jumps, [&](const Jump& jump) { return jump.target > top(context); });
  skip_rest(context, jumps);
}

void jump(Context& context, int target, bool ends_turn_only) {
  for (int crossed = ends_turn_only ? target + 1 : target; crossed <= top(context); ++crossed) {
    if (context.frames[crossed].kind == Kind::parallel) {
      fail(ErrorKind::syntax, "cannot break or return out of a parallel loop; use `continue`, or make the loop serial");
    }
  }
  Frame& frame = context.frames[target];
  ir::MemoryId& flag = ends_turn_only ? frame.turn_ended : frame.left;
  if (!flag) flag = context.add_zeroed_local({Scalar::u1, {}}, frame.depth);
  context.builder.store(flag, {}, context.builder.boolean(true));
  skip_rest(context, {{target, flag, ends_turn_only}});
}

int innermost_loop(const Context& context) {
  for (int number = top(context); number > 0; --number) {
    if (context.frames[number].kind == Kind::loop || context.frames[number].kind == Kind::parallel) return number;
  }
  fail(ErrorKind::syntax, "`break` and `continue` must be inside a loop");
}

ir::Value truth(const Expr& condition) {
  if (condition.shape().rank != 0) {
    fail(ErrorKind::type,
         "a condition must be a scalar, not " + to_string(condition.type()) + "; reduce it with `all` or `any`");
  }
  return Context::unwrap(cast(condition, Scalar::u1));
}

}  // namespace

void begin_if(const Expr& condition) {
  Context::current().open({.kind = Kind::then_branch, .operands = {truth(condition)}});
}

void begin_else() {
  Context& context = Context::current();
  Frame& frame = close_guards(context, {Kind::then_branch});
  frame.kind = Kind::else_branch;
  frame.then_region = context.builder.close_region();
  context.builder.open_region();
}

void end_if() { close_frame(Context::current(), {Kind::then_branch, Kind::else_branch}); }

void begin_loop() {
  Context& context = Context::current();
  context.open({.kind = Kind::loop});
  // The failure may be why the loop would never end.
  if (context.settings.debug) context.builder.exit(context.has_failed(), {});
}

void loop_while(const Expr& condition) {
  Context& context = Context::current();
  const ir::Value holds = truth(condition);
  const Frame& loop = context.frames[innermost_loop(context)];
  if (loop.kind != Kind::loop || loop.depth != context.builder.depth()) {
    fail(ErrorKind::syntax, "a loop's condition cannot break, continue or return");
  }
  context.builder.exit(context.builder.apply(Opcode::bit_not, {holds}), {});
}

void end_loop() {
  Context& context = Context::current();
  bool more = true;
  while (more) {
    more = close_guards(context, {Kind::loop, Kind::parallel}).continues_nest;
    close_frame(context, {Kind::loop, Kind::parallel});
  }
}

bool can_be_parallel() { return Context::current().builder.depth() == 0; }

void break_loop() {
  Context& context = Context::current();
  int loop = innermost_loop(context);
  while (context.frames[loop].continues_nest) --loop;
  jump(context, loop, false);
}

void continue_loop() {
  Context& context = Context::current();
  jump(context, innermost_loop(context), true);
}

int begin_block() {
  Context& context = Context::current();
  context.open({.kind = Kind::block});
  return top(context);
}

void leave_block(int block) {
  Context& context = Context::current();
  context.block(block);
  jump(context, block, false);
}

void end_block() { close_frame(Context::current(), {Kind::block}); }

bool is_unconditional_in(int block) {
  Context& context = Context::current();
  return context.block(block).depth == context.builder.depth();
}

}  // namespace raddle::lang
