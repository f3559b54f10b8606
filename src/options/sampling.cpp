#include "options/sampling.h"

#include "base/fail.h"

namespace octavo::options {

void check_sampling(const Sampling& sampling) {
  for_each_sampling_option([&](const auto& option) {
    const auto& value = sampling.*option.field;
    if (value && !(*value >= option.least && *value <= option.most)) {
      fail(ErrorKind::invalid_argument, "{} is {}, but must be from {} to {}", option.key, *value,
           option.least, option.most);
    }
  });
}

}  // namespace octavo::options
