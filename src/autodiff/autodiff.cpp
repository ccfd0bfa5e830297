#include "autodiff/autodiff.h"

#include "autodiff/activity.h"
#include "autodiff/notes.h"
#include "autodiff/transforms.h"
#include "passes/passes.h"

namespace raddle::autodiff {
namespace {

using namespace ir;

Function prepare(const Function& kernel, const Arrays& arrays) {
  const Function plain = simplify_accesses(passes::remove_dead_code(passes::promote_locals(kernel)), arrays);
  return split_extrema(plain, Activity(plain, arrays));
}

}  // namespace

Derived differentiate_forwards(const Function& kernel, const Arrays& arrays, bool is_adjoint) {
  const Function source = prepare(kernel, arrays);
  const Activity activity(source, arrays);
  Derived derived{.gaps = activity.gaps()};
  if (!activity.has_outputs()) return derived;
  activity.check(is_adjoint);
  derived.function = make_tangent(source, activity, derived.twins);
  return derived;
}

Reversed differentiate_backwards(const Function& kernel, const Arrays& arrays) {
  const Function source = prepare(kernel, arrays);
  const Activity activity(source, arrays);
  Reversed reversed{{.gaps = activity.gaps()}};
  if (!activity.has_outputs()) return reversed;
  activity.check();

  // The simplest way to learn which lost values the adjoint needs is to make it, and look. Once they are noted, the
  // next one needs no more.
  NoteTaker notes(source, arrays.stand_ins);
  Derived& adjoint = reversed.adjoint;
  do {
    const Function player = passes::promote_locals(notes.player());
    adjoint.twins.clear();
    adjoint.function = make_adjoint(player, Activity(player, arrays), adjoint.twins);
    adjoint.function = passes::remove_dead_code(passes::promote_locals(*adjoint.function));
  } while (notes.learn_from(*adjoint.function));
  reversed.notes = notes.finish();
  return reversed;
}

}  // namespace raddle::autodiff
