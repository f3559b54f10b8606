#pragma once

#include "formats/json.h"

namespace octavo::sampling {

// XGrammar silently ignores parts of JSON Schema. This rewrites a schema so that everything XGrammar then
// allows is valid under the original. If that is impossible, it throws an error that names the keyword and
// its JSON pointer.
void make_enforceable(formats::OrderedJson& schema);

}  // namespace octavo::sampling
