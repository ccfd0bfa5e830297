// A write from the host makes a cell a constant. This warns where that is likely to be a surprise.
#pragma once

#include "driver/region.h"

namespace raddle::driver {

class CutFinder {
 public:
  /// Of cells that have a gradient, and that a step has used.
  void see_read(const Region& region) { just_read_.add(Region(region.whole())); }
  void see_launch() { just_read_ = {}; }
  /// The host overwrites cells among those that steps may have `used`, of which they may have `computed` some.
  void see_cut(const Region& region, const Cover& used, const Cover& computed);

 private:
  Cover just_read_;
  Cover reported_;
};

}  // namespace raddle::driver
