#include "sampling/log_softmax.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/math.h"
#include "base/vector.h"

namespace octavo::sampling {

LogSoftmax::LogSoftmax(std::span<const float> logits) {
  using simd::Baseline;
  using F = Baseline::F;
  // Each group of this many terms is summed in float32, and the groups' sums in float64.
  constexpr std::size_t kGroup = 64;
  const std::size_t body = logits.size() / kGroup * kGroup;
  const std::span<const float> tail = logits.subspan(body);

  F maxima[4];
  std::ranges::fill(maxima, simd::splat<F>(logits[0]));
  for (std::size_t i = 0; i < body; i += 16) {
    OCTAVO_UNROLL for (int k = 0; k < 4; ++k) maxima[k] =
        simd::greater(maxima[k], simd::load<F>(&logits[i + 4 * k]));
  }
  max = logits[0];
  for (const F& lanes : maxima) max = std::max(max, simd::fold(lanes, simd::Greater{}));
  for (const float logit : tail) max = std::max(max, logit);

  double sum = 0;
  for (std::size_t group = 0; group < body; group += kGroup) {
    F sums{};
    for (std::size_t i = group; i < group + kGroup; i += 4) {
      sums += simd::exp<Baseline>(simd::load<F>(&logits[i]) - max);
    }
    sum += simd::fold(sums, simd::Add{});
  }
  for (const float logit : tail) sum += base::math::exp_float(logit - max);
  log_sum = base::math::log(sum);
  if (!std::isfinite(log_sum)) {
    fail(ErrorKind::bad_file,
         "the model's output is not a number, so its weights are damaged; download it again");
  }
}

}  // namespace octavo::sampling
