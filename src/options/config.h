#pragma once

#include "formats/json.h"
#include "options/option.h"

namespace octavo::options {

// Turns an object such as {"weights": "q4", "prefill": {"threads": 4}} into the keys "weights" and
// "prefill.threads". A null counts as left out, but turns a cache's folder off. `source` names the object in
// errors.
Values flatten_config(const formats::Json& config, std::string_view source);

}  // namespace octavo::options
