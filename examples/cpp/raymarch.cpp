// Draws a ball on a rippled floor in the terminal. Neighbouring rays share SIMD lanes, though each takes its own path.
#include <raddle/raddle.h>

#include <cstdlib>
#include <iostream>
#include <string_view>

namespace rd = raddle;
using Float = rd::Value<float>;
using Point = rd::Value<rd::vec3>;

namespace {

constexpr int rows = 32;
constexpr int columns = 96;
constexpr float horizon = 30;

// An ordinary function of values is inlined into the kernel that calls it.
Float distance_to_scene(const Point& p) {
  const Float ball = distance(p, rd::vec3{0, 0, 3}) - 1;
  const Float ground = p.y() + 1.1F + (0.04F * sin(3 * p.x()) * cos(2 * p.z()));
  return min(ball, ground);
}

Point normal_at(const Point& p) {
  const auto slope = [&](const rd::vec3& step) { return distance_to_scene(p + step) - distance_to_scene(p - step); };
  return normalized(Point{slope({0.01, 0, 0}), slope({0, 0.01, 0}), slope({0, 0, 0.01})});
}

}  // namespace

int main() {
  // An rd::Function can also return early.
  const rd::Function march = [](const Point& origin, const Point& direction) -> Float {
    rd::Var travelled = 0.02F;
    rd::for_(200, [&](rd::Value<int> /*turn*/) {
      const Float gap = distance_to_scene(origin + (travelled * direction));
      rd::if_(gap < 1e-3F, [&] { rd::return_(travelled); });
      travelled += gap;
      rd::if_(travelled > horizon, [] { rd::break_(); });
    });
    return horizon;
  };

  const rd::Kernel render = [&](const rd::Field<float, 2>& image, const Point& towards_sun) {
    rd::parallel_for(image, [&](rd::Value<int> row, rd::Value<int> column) {
      // A character is twice as tall as it is wide.
      const Point ray = normalized(Point{(column - (columns / 2)) / 2.F, (rows / 2) - row, rows});
      const Float depth = march(rd::vec3{}, ray);
      rd::if_(depth == horizon, [] { rd::continue_(); });

      const Point hit = depth * ray;
      const Point sun = normalized(towards_sun);
      const Float facing = dot(normal_at(hit), sun);
      const auto is_lit = rd::and_(facing > 0, [&] { return march(hit, sun) == horizon; });
      image(row, column) = 0.1F + select(is_lit, 0.89F * facing, 0);
    });
  };

  const rd::Field<float, 2> image(rd::Device::best(), {rows, columns});
  render(image, {-1, 1, -0.6});

  constexpr std::string_view shades = " .:-=+*#%@";
  for (int pixel = 1; const float brightness : image.to_vector()) {
    std::cout << shades.at(static_cast<std::size_t>(brightness * shades.size()))
              << (pixel++ % columns == 0 ? "\n" : "");
  }
  const bool sky_is_dark = image.get({0, 0}) == 0;
  const bool sunny_side_is_brighter = image.get({12, 38}) > 2 * image.get({20, 58});
  return sky_is_dark && sunny_side_is_brighter ? EXIT_SUCCESS : EXIT_FAILURE;
}
