#pragma once

#include "model/family.h"

namespace octavo::model::gemma4 {

// The last `shared_layers` read the KV of earlier ones.
Description describe(const Config& given, std::int64_t shared_layers);
Description describe(const GgufMetadata& gguf, std::int64_t shared_layers);

}  // namespace octavo::model::gemma4
