// Anti-aliased shapes for `GUI`. Pixel [x, y] has its centre at (x + 0.5, y + 0.5).
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>

#include "module.h"

namespace raddle::python {
namespace {

using Image = nb::ndarray<float, nb::shape<-1, -1, 4>, nb::c_contig, nb::device::cpu>;
using Points = nb::ndarray<const float, nb::shape<-1, 2>, nb::device::cpu>;
using Radii = nb::ndarray<const float, nb::shape<-1>, nb::device::cpu>;
using Colours = nb::ndarray<const std::uint32_t, nb::shape<-1>, nb::device::cpu>;

struct Point {
  float x;
  float y;

  Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  [[nodiscard]] float dot(Point other) const { return x * other.x + y * other.y; }
  [[nodiscard]] float cross(Point other) const { return x * other.y - y * other.x; }
};

Point point(const Points& points, std::size_t number) { return {points(number, 0), points(number, 1)}; }

/// Blends the colour into the pixels within `margin` of the corners' bounds. `depth` says how far inside the shape a
/// point is.
template <class Depth>
void paint(const Image& image, std::initializer_list<Point> corners, float margin, std::uint32_t colour, Depth depth) {
  Point low = *corners.begin();
  Point high = low;
  for (const Point corner : corners) {
    if (!std::isfinite(corner.x + corner.y + margin)) return;
    low = {std::min(low.x, corner.x), std::min(low.y, corner.y)};
    high = {std::max(high.x, corner.x), std::max(high.y, corner.y)};
  }
  const auto pixel = [&](float position, int axis) {
    return static_cast<int>(std::clamp(position, 0.F, static_cast<float>(image.shape(axis))));
  };
  const auto channel = [&](int shift) { return static_cast<float>((colour >> shift) & 0xFF) / 255; };
  const float rgba[] = {channel(16), channel(8), channel(0), 1};
  const auto pixels = image.view();
  const int right = pixel(high.x + margin + 1, 0);
  const int top = pixel(high.y + margin + 1, 1);
  for (int x = pixel(low.x - margin, 0); x < right; ++x) {
    for (int y = pixel(low.y - margin, 1); y < top; ++y) {
      const Point centre{static_cast<float>(x) + 0.5F, static_cast<float>(y) + 0.5F};
      const float coverage = std::clamp(depth(centre) + 0.5F, 0.F, 1.F);
      for (int c = 0; c < 4; ++c) pixels(x, y, c) += coverage * (rgba[c] - pixels(x, y, c));
    }
  }
}

void check_counts(std::initializer_list<std::size_t> counts) {
  if (std::ranges::min(counts) != std::ranges::max(counts)) throw nb::value_error("the arrays differ in length");
}

/// Segments with round ends. One of no length is a disc.
void draw_segments(const Image& image, const Points& starts, const Points& ends, const Radii& radii,
                   const Colours& colours) {
  check_counts({starts.shape(0), ends.shape(0), radii.size(), colours.size()});
  for (std::size_t k = 0; k < colours.size(); ++k) {
    const Point start = point(starts, k);
    const Point along = point(ends, k) - start;
    const float scale = 1 / std::max(along.dot(along), 1e-12F);
    const float radius = radii(k);
    paint(image, {start, point(ends, k)}, radius, colours(k), [&](Point centre) {
      const Point offset = centre - start;
      const float fraction = std::clamp(offset.dot(along) * scale, 0.F, 1.F);
      const Point away = offset - Point{along.x * fraction, along.y * fraction};
      return radius - std::sqrt(away.dot(away));
    });
  }
}

/// Their edges are hard, so that the triangles of a mesh meet without seams.
void draw_triangles(const Image& image, const Points& as, const Points& bs, const Points& cs, const Colours& colours) {
  check_counts({as.shape(0), bs.shape(0), cs.shape(0), colours.size()});
  for (std::size_t k = 0; k < colours.size(); ++k) {
    const Point a = point(as, k);
    const Point b = point(bs, k);
    const Point c = point(cs, k);
    if ((b - a).cross(c - a) == 0) continue;
    paint(image, {a, b, c}, 0, colours(k), [&](Point p) {
      const auto [least, most] = std::minmax({(a - p).cross(b - p), (b - p).cross(c - p), (c - p).cross(a - p)});
      return least >= 0 || most <= 0 ? 1.F : -1.F;
    });
  }
}

}  // namespace

void bind_canvas(nb::module_& module) {
  module.def("draw_segments", draw_segments);
  module.def("draw_triangles", draw_triangles);
}

}  // namespace raddle::python
