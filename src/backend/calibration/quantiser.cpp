#include "backend/calibration/quantiser.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/half.h"
#include "formats/quantised.h"

namespace octavo::calibration {
namespace {

using Lanes = std::array<float, kLanes>;

// The moments come from few tokens. Raising their diagonal by this share keeps the rounding from fitting
// those tokens alone.
constexpr float kDamping = 0.2F;
// The levels to which a group's largest weight is mapped in the search for its scale. In a whole row that
// weight is rare, so it pays to clamp it.
constexpr std::array kBlockReaches{7.0F, 7.5F, 8.0F, 8.5F};
constexpr std::array kRowReaches{8.0F, 9.0F, 10.0F, 11.0F, 12.0F, 13.5F, 15.0F, 18.0F};

// Returns a hundredth of a typical value, where the largest few must not count for much.
float small_beside(std::span<const float> squares) {
  float roots = 0;
  for (const float square : squares) roots += std::sqrt(square) / static_cast<float>(squares.size());
  return roots * roots / 100 + 1e-18F;
}

// The smallest float16 stands in for zero, so that a scale can divide.
float storable(float scale) {
  const float rounded = base::half_to_float(base::float_to_half(scale));
  return rounded == 0 ? 0x1p-24F : rounded;
}

// For each lane of a group of columns, the one of the candidate scales with the least squared error.
Lanes search_scales(std::span<const float> group, bool has_8_bits) {
  Lanes extremes{}, best{}, least_errors{};
  for (std::size_t at = 0; at < group.size(); at += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane)
      extremes[lane] =
          std::abs(group[at + lane]) > std::abs(extremes[lane]) ? group[at + lane] : extremes[lane];
  }
  std::ranges::transform(extremes, best.begin(),
                         [&](float extreme) { return storable(extreme / (has_8_bits ? 127 : -8)); });
  if (has_8_bits) return best;
  least_errors.fill(INFINITY);
  const bool is_block = group.size() == std::size_t{kLanes} * formats::Run::kSize;
  for (const float reach : is_block ? std::span<const float>(kBlockReaches) : kRowReaches) {
    Lanes inverses{}, errors{};
    for (int lane = 0; lane < kLanes; ++lane) inverses[lane] = -reach / extremes[lane];
    for (std::size_t at = 0; at < group.size(); at += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const float exact = group[at + lane] * inverses[lane], miss = exact - nearest_level(exact, -8, 7);
        errors[lane] += miss * miss;
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      if (!(errors[lane] / (reach * reach) < least_errors[lane])) continue;
      least_errors[lane] = errors[lane] / (reach * reach);
      best[lane] = storable(extremes[lane] / -reach);
    }
  }
  return best;
}

void write_row(const model::Matrix& target, const float* levels, const float* scales, std::byte* out) {
  std::array<int, formats::Run::kSize> block{};
  for (int first = 0; first < target.columns; first += formats::Run::kSize) {
    for (int i = 0; i < formats::Run::kSize; ++i) block[i] = static_cast<int>(levels[(first + i) * kLanes]);
    out = formats::write_block(target.type, block, base::float_to_half(scales[first * kLanes]), 0, out);
  }
}

}  // namespace

Quantiser::Quantiser(std::span<const model::Matrix> readers, InputMoments moments, int rotation_size,
                     const cpu::Kernels& kernels, base::ThreadPool& pool)
    : kernels_(kernels),
      pool_(pool),
      rotation_size_(rotation_size),
      block_size_(moments.block_size()),
      rotation_(model::rotation_matrix(rotation_size)),
      feedback_(moments.blocks().size()) {
  std::vector<float> squares;
  for (SquareMatrix& block : moments.blocks()) {
    for (int i = 0; i < block.size; ++i) squares.push_back(block.at(i, i));
  }
  const float floor = small_beside(squares);
  for (int column = 0; column < std::ssize(squares); ++column) {
    squares[column] += kDamping * squares[column] + floor;
    moments.blocks()[column / block_size_].at(column % block_size_, column % block_size_) = squares[column];
  }
  choose_input_scales(readers, squares);
  pool.run(static_cast<int>(feedback_.size()), [&](int block, int) {
    feedback_[block] = ErrorFeedback(transform(std::move(moments.blocks()[block]), block * block_size_));
  });
}

// After a rotation all columns get the same error. The product's error is then least if each column's inputs
// and weights are equally large, up to one common factor.
void Quantiser::choose_input_scales(std::span<const model::Matrix> readers,
                                    std::span<const float> input_squares) {
  constexpr int kRowStep = 4;  // A sample of the rows is enough.
  std::vector<float> weight_squares(input_squares.size()), row(input_squares.size());
  for (const model::Matrix& matrix : readers) {
    for (int index = 0; index < matrix.rows; index += kRowStep) {
      matrix.read_floats(index, row.data());
      for (std::size_t i = 0; i < row.size(); ++i) weight_squares[i] += row[i] * row[i];
    }
  }
  const float floor = small_beside(weight_squares);
  for (std::size_t i = 0; i < row.size(); ++i)
    input_scales_.push_back(std::sqrt(std::sqrt((weight_squares[i] + floor) / input_squares[i])));
  const float mean =
      std::accumulate(input_scales_.begin(), input_scales_.end(), 0.0F) / static_cast<float>(row.size());
  for (float& scale : input_scales_) scale /= mean;
}

// Returns the moments of the scaled and rotated input.
SquareMatrix Quantiser::transform(SquareMatrix moments, int first_column) const {
  for (int side = 0; side < 2; ++side) {
    SquareMatrix transposed(moments.size);
    for (int i = 0; i < moments.size; ++i) {
      for (int j = 0; j < moments.size; ++j)
        transposed.at(i, j) = moments.at(j, i) * input_scales_[first_column + j];
    }
    rotate_columns(kernels_, rotation_, rotation_size_, transposed.values);
    moments = std::move(transposed);
  }
  return moments;
}

std::vector<float> Quantiser::read_panel(const model::Matrix& source, int first_row) const {
  std::vector<float> panel(source.columns * kLanes), row(source.columns);
  for (int lane = 0; lane < std::min(kLanes, source.rows - first_row); ++lane) {
    source.read_floats(first_row + lane, row.data());
    for (int column = 0; column < source.columns; ++column)
      panel[column * kLanes + lane] = row[column] / input_scales_[column];
  }
  rotate_columns(kernels_, rotation_, rotation_size_, panel);
  return panel;
}

void Quantiser::quantise(const model::Matrix& source, const model::Matrix& target, std::byte* out) const {
  const bool has_8_bits = target.type == formats::ElementType::q8_0;
  pool_.run((source.rows + kLanes - 1) / kLanes, [&](int index, int) {
    std::vector<float> panel = read_panel(source, index * kLanes), scales;
    scales.reserve(panel.size());
    for (int first = 0; first < source.columns; first += target.group) {
      const std::span group(&panel[first * kLanes], target.group * kLanes);
      Lanes own = search_scales(group, has_8_bits);
      // A weight that is not finite must reach the logits, where it is reported. By now it fills its block.
      for (std::size_t at = 0; at < group.size(); at += rotation_size_ * kLanes) {
        for (int lane = 0; lane < kLanes; ++lane) own[lane] += 0 * group[at + lane];
      }
      for (int column = 0; column < target.group; ++column)
        scales.insert(scales.end(), own.begin(), own.end());
    }
    if (has_8_bits) {
      std::ranges::transform(panel, scales, panel.begin(), [](float weight, float scale) {
        return nearest_level(weight / scale, -127, 127);
      });
    } else {
      for (int first = 0; first < source.columns; first += block_size_)
        feedback_[first / block_size_].round(kernels_, &scales[first * kLanes], &panel[first * kLanes]);
    }
    for (int lane = 0; lane < std::min(kLanes, source.rows - index * kLanes); ++lane)
      write_row(target, &panel[lane], &scales[lane], out + (index * kLanes + lane) * target.row_bytes());
  });
}

}  // namespace octavo::calibration
