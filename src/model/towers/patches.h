#pragma once

#include <span>
#include <vector>

#include "model/tower.h"

// A tower's arithmetic before and after its encoder, apart from the projections.
namespace octavo::model {

// The patches of a tile, with those of each token's block together.
std::vector<PatchPlace> patches_by_block(const Tower& tower, formats::PictureSize tile);

// Appends the normalised pixels of the patch whose top left corner is given, as [channel, y, x].
void append_patch(const Tower& tower, const formats::Pixels& picture, int left, int top,
                  std::vector<float>& out);

// Turns the encoder's outputs, which are in the order of patches_by_block, into one vector for each token.
// The final norm is applied in place.
std::vector<float> merge_patches(const Tower& tower, std::span<float> outputs);

}  // namespace octavo::model
