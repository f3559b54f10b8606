#include "model/pooling.h"

#include <numeric>

#include "base/math.h"

namespace octavo::model {

std::vector<double> DenseLayer::operator()(const std::vector<double>& input) const {
  std::vector<double> output;
  for (const float offset : bias) {
    const double sum = std::inner_product(input.begin(), input.end(), &weights[output.size() * input.size()],
                                          double{offset});
    output.push_back(has_tanh ? base::math::tanh(sum) : sum);
  }
  return output;
}

}  // namespace octavo::model
