#pragma once

#include <vector>

namespace octavo::model {

// What is done to a matrix's input before the product, so that the matrix loses less in few bits: each
// element is multiplied by its scale, and then each block of `size` elements by rotation_matrix(size). The
// matrix's weights already undo both.
struct Rotation {
  int size = 1;  // With 1 there are only the scales.
  std::vector<float> scales;
};

// A symmetric, orthogonal matrix that spreads each element over all the others. It is Sylvester's Hadamard
// matrix if `size` is a power of two, and otherwise that of the Hartley transform.
std::vector<float> rotation_matrix(int size);

}  // namespace octavo::model
