#pragma once

#include <cstddef>
#include <vector>

#include "base/digest.h"
#include "model/model.h"

namespace octavo::model {

// Every field of the spec, as bytes for a fingerprint. Different specs give different bytes.
std::vector<std::byte> serialise(const ModelSpec& spec);

// Adds every weight as its file has it, and so reads them all.
void add_weights(base::Hasher& hasher, const Model& model);

// Covers all the weights as their files have them, and so reads them all. It is the same in whatever
// precision a backend holds them.
base::Digest identify(const Model& model);

base::Digest identify_with_spec(const Model& model);

// Covers only the shape and the norms, which a model keeps in every file format, and shares with a LoRA that
// is merged into it. Saved sequences and version 1 of training data store it, so it must not change.
base::Digest identify_outline(const Model& model);

}  // namespace octavo::model
