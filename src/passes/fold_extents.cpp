#include <map>

#include "ir/rewriter.h"
#include "passes/passes.h"

namespace raddle::passes {
namespace {

using namespace ir;

class ExtentFolder : public Rewriter {
 public:
  explicit ExtentFolder(const Function& kernel) : Rewriter(kernel) {
    std::map<std::int64_t, std::int64_t> known_by_slot;
    for (const Memory& memory : kernel.memories) {
      if (memory.layout.is_static()) continue;
      std::uint32_t number = 0;
      for (const Layout::Axis& axis : memory.layout.axes) {
        for (const Layout::Digit& digit : axis.digits) {
          if (digit.extent != dynamic) known_by_slot[memory.extent_slot(number)] = digit.extent;
          ++number;
        }
      }
    }
    for (const Op& op : kernel.ops) {
      const auto known = op.code == Opcode::param ? known_by_slot.find(op.immediate) : known_by_slot.end();
      if (known != known_by_slot.end()) bind(op.result(), out.integer(kernel.type(op.result()).scalar, known->second));
    }
  }
};

}  // namespace

Function fold_extents(const Function& kernel) { return ExtentFolder(kernel).run(); }

}  // namespace raddle::passes
