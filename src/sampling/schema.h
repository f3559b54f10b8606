#pragma once

#include "formats/json.h"

namespace octavo::sampling {

// XGrammar passes over some of JSON Schema in silence. This rewrites a schema so that whatever XGrammar then
// allows is valid under the original. Where it cannot, it throws, and names the keyword and its place.
void make_enforceable(formats::OrderedJson& schema);

}  // namespace octavo::sampling
