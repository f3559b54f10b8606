#include "model/load/description.h"

#include "base/fail.h"

namespace octavo::model {

int checked_size(std::optional<std::int64_t> value, std::string_view source, std::string_view key, int most) {
  if (!value) fail(ErrorKind::bad_file, "{} lacks {}; download or convert the model again", source, key);
  if (*value < 1 || *value > most) {
    fail(ErrorKind::bad_file, "{}: {} is {}, but must be from 1 to {}", source, key, *value, most);
  }
  return static_cast<int>(*value);
}

float checked_factor(double value, std::string_view source, std::string_view key) {
  constexpr double kFurthestFromOne = 1e20;
  if (!(value > 1 / kFurthestFromOne && value < kFurthestFromOne))
    fail(ErrorKind::bad_file, "{}: {} is {}, but must be a finite number above 0", source, key, value);
  return static_cast<float>(value);
}

}  // namespace octavo::model
