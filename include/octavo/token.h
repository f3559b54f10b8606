#pragma once

#include <cstdint>

namespace octavo {

// An index into the model's vocabulary.
using Token = std::int32_t;

}  // namespace octavo
