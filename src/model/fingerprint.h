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

// Tells trained models apart, whatever their file format or precision. Version 1 of saved sequences and of
// training data stores this value, so what goes into it must not change.
base::Digest identify(const Model& model);

}  // namespace octavo::model
