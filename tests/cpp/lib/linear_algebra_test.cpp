#include "raddle/lib/linear_algebra.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "lib/mapping.h"
#include "support/back_ends.h"
#include "support/subnormals.h"

namespace raddle::test {
namespace {

using lang::Expr;
using Exact = long double;

struct Matrix {
  int size;
  std::array<std::array<Exact, 4>, 4> at{};

  /// The nth of those packed in `numbers`.
  static Matrix from(const Numbers& numbers, int size, std::size_t nth) {
    Matrix m{size};
    for (int k = 0; k < size * size; ++k) m.at[k / size][k % size] = numbers[(nth * size * size) + k];
    return m;
  }
  static Matrix scalar(int size, Exact value) {
    Matrix m{size};
    for (int k = 0; k < size; ++k) m.at[k][k] = value;
    return m;
  }
  template <class Entry>
  [[nodiscard]] Matrix map(Entry entry) const {
    Matrix m{size};
    for (int k = 0; k < size * size; ++k) m.at[k / size][k % size] = entry(k / size, k % size);
    return m;
  }
  [[nodiscard]] Matrix transposed() const {
    return map([&](int i, int j) { return at[j][i]; });
  }
  Matrix operator*(const Matrix& other) const {
    return map([&](int i, int j) {
      Exact sum = 0;
      for (int k = 0; k < size; ++k) sum += at[i][k] * other.at[k][j];
      return sum;
    });
  }
  /// The largest difference between entries; infinite for a NaN.
  [[nodiscard]] Exact distance(const Matrix& other) const {
    Exact largest = 0;
    for (int k = 0; k < size * size; ++k) {
      const Exact difference = std::abs(at[k / size][k % size] - other.at[k / size][k % size]);
      largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
    }
    return largest;
  }
  /// By elimination, which the library does not use.
  [[nodiscard]] Exact determinant() const {
    auto rows = at;
    Exact product = 1;
    for (int k = 0; k < size && product != 0; ++k) {
      for (int i = k + 1; i < size; ++i) {
        if (std::abs(rows[i][k]) <= std::abs(rows[k][k])) continue;
        std::swap(rows[i], rows[k]);
        product = -product;
      }
      product *= rows[k][k];
      for (int i = k + 1; i < size; ++i) {
        for (int j = size - 1; j >= k; --j) rows[i][j] -= rows[k][j] * rows[i][k] / rows[k][k];
      }
    }
    return product;
  }
};

Exact epsilon(Scalar type) { return type == Scalar::f32 ? 0x1p-23 : 0x1p-52; }

/// General, nearly orthogonal, small integers (so often singular or with equal values), graded and of low rank, at
/// every scale.
Numbers awkward_matrices(int size, Scalar type, int count, bool near_subnormals) {
  const double most_doublings = (type == Scalar::f32 ? 120 : 1000) - (near_subnormals ? 0 : 40);
  std::mt19937_64 engine(size);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  const auto uniform = [&](double limit = 1) { return std::uniform_real_distribution(-limit, limit)(engine); };
  Numbers all(static_cast<std::size_t>(size) * size);
  for (int round = 0; round < count; ++round) {
    const double scale = round % 3 == 0 ? std::exp2(uniform(most_doublings)) : 1;
    const double small = std::exp2(uniform(30) - 30);
    const std::array left = {uniform(), uniform(), uniform()};
    const std::array right = {uniform(), uniform(), uniform()};
    for (int k = 0; k < size * size; ++k) {
      const int i = k / size;
      const int j = k % size;
      const std::array kinds = {uniform(), (i == j ? 1 : 0) + uniform(small), std::round(uniform(1.2)),
                                uniform(std::pow(small, j)) + (k == 0 ? 1 : 0), (left[i] * right[j]) + uniform(small)};
      all.push_back(kinds[round % kinds.size()] * scale);
    }
  }
  return all;
}

class LinearAlgebra : public BackEndTest {
 protected:
  /// Calls `check(matrix, factors)` for each awkward matrix, which returns an error relative to 1.
  static void expect_within(double epsilons, const std::function<std::vector<Expr>(const Expr&)>& factorise,
                            const std::function<Exact(const Matrix&, const std::vector<Matrix>&)>& check) {
    for (const Device& device : {exact_device(), fast_device()}) {
      for (const auto& [size, type] :
           {std::pair{2, Scalar::f32}, {2, Scalar::f64}, {3, Scalar::f32}, {3, Scalar::f64}}) {
        Numbers inputs = awkward_matrices(size, type, device.arch() == Arch::interpreter ? 500 : 20000,
                                          keeps_subnormals(device.capabilities()));
        const Numbers outputs = map_cells(device, {type, Shape::matrix(size, size)}, inputs,
                                          [&](const Expr& m) { return concatenate(factorise(m)); });
        Exact worst = 0;
        std::vector<Matrix> factors(outputs.size() / inputs.size());
        for (std::size_t nth = 0; nth * size * size < inputs.size(); ++nth) {
          for (std::size_t k = 0; k < factors.size(); ++k)
            factors[k] = Matrix::from(outputs, size, (nth * factors.size()) + k);
          worst = std::max(worst, check(Matrix::from(inputs, size, nth), factors) / epsilon(type));
        }
        const std::string label =
            to_string({type, Shape::matrix(size, size)}) + (device.options().fast_math ? " fast" : "");
        RecordProperty(label, std::to_string(worst));
        EXPECT_LE(worst, epsilons) << label;
      }
    }
  }
};

Exact size_of(const Matrix& m) { return std::max(m.distance({m.size}), std::numeric_limits<Exact>::min()); }

Exact departure_from_orthogonal(const Matrix& m) { return (m * m.transposed()).distance(Matrix::scalar(m.size, 1)); }

TEST_P(LinearAlgebra, SvdRebuildsTheMatrixFromSortedValuesAndRotations) {
  const auto factorise = [](const Expr& m) {
    const auto [u, sigma, v] = lib::svd(m);
    return std::vector{u, sigma, v};
  };
  expect_within(32, factorise, [](const Matrix& m, const std::vector<Matrix>& factors) -> Exact {
    const auto& [u, sigma, v] = std::tie(factors[0], factors[1], factors[2]);
    const bool is_sorted = sigma.at[0][0] >= sigma.at[1][1] && sigma.at[1][1] >= std::abs(sigma.at[2][2]);
    if (!is_sorted || v.determinant() < 0 || (m.size == 3 && u.determinant() < 0)) return INFINITY;
    const Matrix diagonal = sigma.map([&](int i, int j) { return i == j ? sigma.at[i][j] : 0; });
    return std::max({(u * diagonal * v.transposed()).distance(m) / size_of(m), sigma.distance(diagonal),
                     departure_from_orthogonal(u), departure_from_orthogonal(v)});
  });
}

TEST_P(LinearAlgebra, PolarFactorsAreOrthogonalAndSymmetric) {
  const auto factorise = [](const Expr& m) {
    const auto [rotation, stretch] = lib::polar_decompose(m);
    return std::vector{rotation, stretch};
  };
  expect_within(32, factorise, [](const Matrix& m, const std::vector<Matrix>& factors) -> Exact {
    const auto& [rotation, stretch] = std::tie(factors[0], factors[1]);
    // Of the symmetric factors, the nearest rotation's has no two diagonal entries with a negative sum.
    const Exact lowest = std::min({stretch.at[0][0] + stretch.at[1][1], stretch.at[0][0] + stretch.at[2][2],
                                   stretch.at[1][1] + stretch.at[2][2]});
    if (m.size == 3 && rotation.determinant() < 0) return INFINITY;
    return std::max({(rotation * stretch).distance(m) / size_of(m), stretch.distance(stretch.transposed()) / size_of(m),
                     -lowest / size_of(m), departure_from_orthogonal(rotation)});
  });
}

TEST_P(LinearAlgebra, SvdOfTheIdentityIsExactAndOfANanIsNotANumber) {
  Numbers inputs = {1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 2, 3, 4, NAN, 6, 7, 8, 9};
  const Numbers outputs = map_cells(exact_device(), {Scalar::f32, Shape::matrix(3, 3)}, inputs, [](const Expr& m) {
    const auto [u, sigma, v] = lib::svd(m);
    return concatenate({u, sigma, v});
  });
  for (int k = 0; k < 3; ++k) EXPECT_EQ(Matrix::from(outputs, 3, k).distance(Matrix::scalar(3, 1)), 0);
  const Matrix sigma = Matrix::from(outputs, 3, 4);
  EXPECT_TRUE(std::isnan(sigma.at[0][0] + sigma.at[1][1] + sigma.at[2][2]));
}

TEST_P(LinearAlgebra, SvdTakesAShearOfMereRoundingAsNone) {
  Numbers inputs = {1, 3e-8, 3e-8, 1};
  const Numbers outputs = map_cells(exact_device(), {Scalar::f32, Shape::matrix(2, 2)}, inputs,
                                    [](const Expr& m) { return lib::svd(m).v; });
  EXPECT_EQ(Matrix::from(outputs, 2, 0).distance(Matrix::scalar(2, 1)), 0);
}

TEST_P(LinearAlgebra, InvertsAndTakesDeterminants) {
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed): tests repeat.
  for (int size = 1; size <= 4; ++size) {
    Numbers inputs(std::size_t{50} * size * size);
    for (double& entry : inputs) entry = std::uniform_real_distribution(-1.0, 1.0)(engine);
    const ValueType type{Scalar::f64, Shape::matrix(size, size)};
    const Numbers inverses = map_cells(fast_device(), type, inputs, lib::inverse);
    const Numbers determinants = map_cells(fast_device(), type, inputs, lib::determinant);
    for (std::size_t nth = 0; nth < determinants.size(); ++nth) {
      const Matrix m = Matrix::from(inputs, size, nth);
      EXPECT_NEAR(determinants[nth], static_cast<double>(m.determinant()), 1e-14);
      EXPECT_LT((m * Matrix::from(inverses, size, nth)).distance(Matrix::scalar(size, 1)), 1e-11);
    }
  }
}

RADDLE_TEST_ON(LinearAlgebra, all_back_ends());

}  // namespace
}  // namespace raddle::test
