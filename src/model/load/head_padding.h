#pragma once

#include "model/model.h"

namespace octavo::model {

// Widens an encoder's attention heads with zeros to a multiple of 16, which the kernels need. The results
// stay the same. If `order` is given, element i of a query or a key head is the one that the files have at
// order[i].
void pad_heads(Model& encoder, std::vector<int> order = {});

}  // namespace octavo::model
